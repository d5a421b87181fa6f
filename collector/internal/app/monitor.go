package app

type monitorParts struct{}

func (p *parts) wireMonitor() error { return nil }
