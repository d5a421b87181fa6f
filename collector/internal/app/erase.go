package app

import (
	"github.com/outrigger-io/outrigger/collector/internal/erase"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
)

// newEraser also puts the tombstones in ingest's way.
func (p *parts) newEraser() *erase.Service {
	erasures := erasure.New(p.DB)
	p.Ingest.Receive = (&erase.Guard{Store: erasures, Next: p.Ingest.Receive}).Receive
	eraser := erase.New(erase.Options{Engine: p.Retry, Log: p.Log, Store: erasures, Audit: p.Audit, Redis: p.Redis})
	p.Go("carry out erasures", eraser.Run)
	return eraser
}
