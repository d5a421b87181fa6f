package app

func (p *parts) wireConsole() error { return nil }
