package uplink

import (
	"context"
	"time"

	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// One batch travels while the collector stores another.
	ordinaryShippers = 2

	exportTimeout = 60 * time.Second
	slowExport    = 5 * time.Second // beyond this the collector counts as unreachable
	maxBatchBytes = 2_500_000       // a segment that a burst overfilled goes in parts
)

func (u *Uplink) runShipper(ctx context.Context, lane spool.Lane) {
	wait := newBackOff()
	for {
		err := u.shipNext(ctx, lane)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			u.failing.Store(false)
			wait.Reset()
		default:
			u.noteLoss()
			if !u.failing.Swap(true) && u.Connected() {
				u.log.Warn("the collector did not take a batch of records; they stay in the spool", "error", err)
			}
			select {
			case <-time.After(wait.NextBackOff()):
			case <-ctx.Done():
			}
		}
	}
}

func (u *Uplink) shipNext(ctx context.Context, lane spool.Lane) error {
	batch, err := u.options.Spool.Take(ctx, lane)
	if err != nil {
		return err
	}
	if lane == spool.Urgent {
		u.exporting.Store(new(time.Now()))
		defer u.exporting.Store(nil)
	}
	if err := u.ship(ctx, batch, 0, batch.Len()); err != nil {
		batch.Release()
		return err
	}
	batch.Done()
	return nil
}

// ship sends records from..to-1. If the collector refuses them for what they
// are, it halves them until the one at fault stands alone, and sets that aside.
func (u *Uplink) ship(ctx context.Context, batch *spool.Batch, from, to int) error {
	records, alone := batch.Records(from, to), to-from == 1
	if alone || len(records) <= maxBatchBytes {
		err := u.export(ctx, records)
		if err != nil {
			batch.Disown() // gRPC may go on reading a request that failed early
		}
		// For a batch of the usual size, ResourceExhausted is throttling on the way, and will pass.
		tooLarge := status.Code(err) == codes.ResourceExhausted && len(records) > maxBatchBytes
		if status.Code(err) != codes.InvalidArgument && !tooLarge {
			return err
		}
		if alone {
			u.quarantine(batch, from, err)
			return nil
		}
	}
	middle := (from + to) / 2
	if err := u.ship(ctx, batch, from, middle); err != nil {
		return err
	}
	return u.ship(ctx, batch, middle, to)
}

func (u *Uplink) export(ctx context.Context, records []byte) error {
	ctx, cancel := context.WithTimeout(ctx, exportTimeout)
	defer cancel()
	reply, err := collogspb.NewLogsServiceClient(u.conn).Export(ctx, nil, grpc.ForceCodecV2(inPlace{encoding.GetCodecV2(proto.Name), records}))
	if partial := reply.GetPartialSuccess(); partial.GetRejectedLogRecords() > 0 {
		u.log.Warn("the collector dropped records", "count", partial.GetRejectedLogRecords(), "why", partial.GetErrorMessage())
	}
	return err
}

// inPlace sends a batch from where it lies. A marshalled copy would double the agent's largest buffers.
type inPlace struct {
	encoding.CodecV2
	records []byte
}

func (c inPlace) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(call.ExportPrefix(len(c.records))), mem.SliceBuffer(c.records)}, nil
}

func (u *Uplink) quarantine(batch *spool.Batch, i int, refusal error) {
	if path, err := batch.Quarantine(i); err != nil {
		u.log.Error("the collector refuses a record, and it could not be set aside", "refusal", refusal, "error", err)
	} else {
		u.log.Error("the collector refuses a record; it was set aside", "refusal", refusal, "file", path)
	}
}
