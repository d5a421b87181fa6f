package app

func (p *parts) wireBreakers() error { return nil }
