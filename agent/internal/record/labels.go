package record

import (
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// maxLabelsRead bounds the work that one call's header can cause.
	maxLabelsRead  = 4 * call.MaxPairs
	complainsEvery = time.Minute
)

var errTooManyLabels = fmt.Errorf("a call has at most %d, with the agent's own", call.MaxPairs)

// label gives a call the agent's labels, and over them those of its header. It needs the call's secrets to be known.
func (r *Recorder) label(d *draft, e *Exchange) {
	if e.Kind != call.KindLive && e.Kind != call.KindTunnel {
		return
	}
	if d.record.Labels = r.options.Labels; len(e.LabelHeader) == 0 {
		return
	}
	labels, read := r.options.Labels.Map(), 0
	for item := range strings.SplitSeq(strings.Join(e.LabelHeader, ","), ",") {
		if read++; read > maxLabelsRead {
			r.complain(e, errTooManyLabels)
			break
		}
		switch name, value, err := call.ParseLabel(item); {
		case strings.TrimSpace(item) == "":
		case err != nil:
			r.complain(e, err)
		case labels[name] == "" && len(labels) == call.MaxPairs:
			r.complain(e, errTooManyLabels)
		default:
			labels[name] = d.unlessSecret(e.API, policy.Selector(policy.FromHeader)+":"+policy.Selector(name), value)
		}
	}
	d.record.Labels = call.PairsOf(labels)
}

// complain quotes nothing of the label, which may be anything.
func (r *Recorder) complain(e *Exchange, why error) {
	now, last := time.Now().Unix(), r.complained.Load()
	if r.options.Log != nil && now-last >= int64(complainsEvery.Seconds()) && r.complained.CompareAndSwap(last, now) {
		r.options.Log.Warn("a label in "+call.HeaderLabels+" was left out", "api", e.Record.API, "call", e.ID, "why", why)
	}
}

// fields needs the call's secrets to be known.
func (d *draft) fields(e *Exchange) call.Pairs {
	fields := make(map[string]string, len(e.Extracted))
	for _, value := range e.Extracted {
		fields[value.Name] = d.unlessSecret(e.API, value.From, value.Text)
	}
	return call.PairsOf(fields)
}

func (d *draft) unlessSecret(api *policy.API, from policy.Selector, value string) string {
	if d.redactor.HidesSelected(api, from, value) {
		return call.Redacted
	}
	return value
}
