package app

import "github.com/outrigger-io/outrigger/collector/internal/web"

// wireConsole takes every path that nothing else has.
func (p *parts) wireConsole() error {
	p.Mux.Handle("/", web.New(p.Log, p.Ops, p.Auth))
	return nil
}
