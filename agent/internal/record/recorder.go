package record

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
	"go.opentelemetry.io/otel/trace"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

// Limit: with --ephemeral, a promise's wait for the collector to store it.
const ackWait = time.Second

// ErrUnreachable refuses a promise that only a short-lived disk would hold.
var ErrUnreachable = errors.New("the disk is ephemeral and the collector is unreachable")

// Options configure a Recorder. Only Spool is required.
type Options struct {
	Spool  *spool.Spool
	Meter  metric.Meter
	Tracer trace.Tracer
	Logs   *redact.LogFilter // is told the credentials of calls
	Log    *slog.Logger
	Labels call.Pairs // of every call

	// Reachable is set when the disk dies with the agent. It says whether the collector takes records, and may wait a moment to find out.
	Reachable func(context.Context) bool
	// Copy gets each encoded record without its sealed request. It must not block, or keep the slice.
	Copy func(record []byte)
}

// Recorder is safe for concurrent use.
type Recorder struct {
	options Options
	metrics *metrics

	complained atomic.Int64 // when a bad label was last logged
}

// New returns a Recorder.
func New(options Options) *Recorder {
	if options.Meter == nil {
		options.Meter = noop.Meter{}
	}
	if options.Logs == nil {
		options.Logs = new(redact.LogFilter)
	}
	return &Recorder{options: options, metrics: newMetrics(options.Meter)}
}

// Record spools an exchange without waiting for its write.
func (r *Recorder) Record(e *Exchange) {
	d := newDraft()
	defer d.release()
	d.clean(e, r.options.Logs)
	r.label(d, e)
	r.add(d, e.Urgent, e.Reserved)
}

// Emit spools a record that holds no secrets.
func (r *Recorder) Emit(record *call.Record) {
	d := newDraft()
	defer d.release()
	d.record = *record
	r.add(d, false, false)
}

// Promise records the exchange as owed a retry, and returns nil once that is
// durable. After an error nothing of it ever ships, and the caller records the
// plain failure instead.
func (r *Recorder) Promise(ctx context.Context, e *Exchange) error {
	shipped, err := r.promise(ctx, e)
	if err != nil {
		r.metrics.refusedPromises.Add(ctx, 1)
		return err
	}
	if r.options.Reachable != nil {
		// Unacknowledged, it is still a promise: it may have arrived, and then it will be sent.
		select {
		case <-shipped:
		case <-time.After(ackWait):
		case <-ctx.Done():
		}
	}
	return nil
}

func (r *Recorder) promise(ctx context.Context, e *Exchange) (shipped <-chan struct{}, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if r.options.Reachable != nil && !r.options.Reachable(ctx) {
		return nil, ErrUnreachable
	}
	d := newDraft()
	defer d.release()
	d.clean(e, r.options.Logs)
	r.label(d, e)
	d.record.Promised = true
	if shipped, err = r.options.Spool.Promise(d.encode()); err == nil {
		r.publish(d)
	}
	return shipped, err
}

// Conceal keeps a request's credentials out of the log from now on. Recording
// does the same; this is for code that may log before the call has ended.
func (r *Recorder) Conceal(api *policy.API, header http.Header) {
	d := newDraft()
	defer d.release()
	d.begin(api)
	d.keep(d.redactor.Header(d.text, header))
	r.options.Logs.Remember(&d.redactor)
}

func (r *Recorder) add(d *draft, urgent, reserved bool) {
	if kind := d.record.Kind; !urgent && (kind == call.KindLive || kind == call.KindTunnel) {
		r.options.Spool.Add(spool.Ordinary, d.encode())
	} else {
		r.addUrgent(d, reserved)
	}
	r.publish(d)
}

// publish passes a spooled record to the telemetry.
func (r *Recorder) publish(d *draft) {
	if r.options.Copy != nil {
		if len(d.record.Sealed) > 0 {
			d.record.Sealed = nil
			d.encode()
		}
		r.options.Copy(d.encoded)
	}
	if d.record.Kind == call.KindTransition {
		return
	}
	r.metrics.observe(&d.record)
	if r.options.Tracer != nil {
		emitSpan(r.options.Tracer, &d.record, d.caller)
	}
}

func (d *draft) encode() []byte {
	d.encoded = call.AppendOTLP(d.encoded[:0], &d.record)
	return d.encoded
}
