package app

func (p *parts) wireKube() error { return nil }
