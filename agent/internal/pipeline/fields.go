package pipeline

import (
	"io"

	"github.com/outrigger-io/outrigger/agent/internal/budget"
	"github.com/outrigger-io/outrigger/agent/internal/extract"
	"github.com/outrigger-io/outrigger/agent/internal/verdict"
	"github.com/outrigger-io/outrigger/shared/coding"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// A compressed reply is kept as it came, on disk if need be, and searched once it has ended.
// To decode it on its way would hold a decoder's window for as long as each stream lasts.
const (
	// Limit: a compressed reply that record.extract searches.
	maxCompressedReply = 32 << 20
	// Limit: such a reply, inflated.
	maxInflatedReply = 128 << 20
	flateMemory      = 64 << 10
	wideWindowMemory = 16 << 20
)

// fieldSearch is the search of a reply for what record.extract names.
type fieldSearch struct {
	*extract.Reply
	readsBody bool
	encoding  string // of a body that is searched at its end
}

func plansOf(p *policy.Policy) map[string]*extract.Plan {
	plans := map[string]*extract.Plan{}
	for _, api := range p.APIs {
		if len(api.Record.Extract) > 0 {
			plans[api.Name] = extract.NewPlan(api.Record.Extract)
		}
	}
	return plans
}

// searchReply must come before the body is first read.
func (a *attempt) searchReply() {
	plan, header := a.config.plans[a.API.Name], a.response.Header
	encodings := coding.Of(header)
	a.search = &fieldSearch{Reply: plan.Begin(header), readsBody: plan.ReadsBody(header) && len(encodings) <= 1}
	switch {
	case !a.search.readsBody:
	case len(encodings) == 0:
		a.download.source = a.search.Watch(a.download.source)
	default:
		a.search.encoding = encodings[0]
		a.download.keep, a.download.need = max(a.download.keep, maxCompressedReply), budget.Wanted
	}
}

// searchesBody reports whether the reply is worth reading for its fields alone.
func (a *attempt) searchesBody() bool { return a.search != nil && a.search.readsBody }

// extracted is what has been found so far.
func (a *attempt) extracted() []extract.Value {
	if a.search.encoding != "" {
		a.search.Reply = a.config.plans[a.API.Name].Begin(a.response.Header)
		a.inflateInto(a.search)
	}
	return a.search.Values()
}

// endsInError reports whether the reply is an event stream whose latest event is an error.
// A compressed one can be read only if it was kept for its fields.
func (a *attempt) endsInError() bool {
	if a.search != nil && a.search.encoding != "" && isEventStream(a.response.Header) {
		a.events = new(verdict.Events)
		a.inflateInto(a.events)
	}
	return a.events != nil && a.events.EndInError()
}

// inflateInto writes as much as can be decoded, so a reply that was cut off still gives the values before the cut.
func (a *attempt) inflateInto(to io.Writer) {
	encoding, memory := a.search.encoding, int64(flateMemory)
	if encoding == "br" || encoding == "zstd" {
		memory = wideWindowMemory
	}
	done, ok := a.pipeline.budget.Hashing.Wait(memory)
	defer done()
	if !ok {
		return
	}
	plain, err := coding.Stream(func() io.Reader { return &keptReader{tee: &a.download} }, encoding)
	if err != nil {
		return
	}
	defer plain.Close()
	_, _ = io.CopyBuffer(to, io.LimitReader(plain, maxInflatedReply), make([]byte, 4<<10))
}

// keptReader reads again what a tee has kept.
type keptReader struct {
	tee    *tee
	offset int64
}

func (r *keptReader) Read(p []byte) (int, error) {
	r.tee.mu.Lock()
	defer r.tee.mu.Unlock()
	if r.offset >= r.tee.start.Len() {
		return 0, io.EOF
	}
	n, err := r.tee.start.CopyAt(p, r.offset)
	r.offset += int64(n)
	return n, err
}
