package alert

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// Limit: how long an alert is retried.
	giveUpAfter = 24 * time.Hour
	maxRefusals = 3
)

var errReceiverGone = errors.New("the receiver is no longer in the policy")

// outbox delivers alerts. Each receiver has a queue and a goroutine of its own,
// so it gets its alerts in order and one that fails holds up no other.
type outbox struct {
	log    *slog.Logger
	policy *policy.Source
	store  *admin.Admin // nil if deliveries are not noted
	tries  metric.Int64Counter

	senders sync.WaitGroup
	mu      sync.Mutex
	queues  map[string][]Alert // by receiver; present while its goroutine runs
}

func (o *outbox) add(ctx context.Context, receiver string, a Alert) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue, running := o.queues[receiver]
	o.queues[receiver] = append(queue, a)
	if !running {
		o.senders.Go(func() { o.drain(ctx, receiver) })
	}
}

func (o *outbox) take(receiver string) (Alert, bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	queue := o.queues[receiver]
	if len(queue) == 0 {
		delete(o.queues, receiver)
		return Alert{}, false
	}
	o.queues[receiver] = queue[1:]
	return queue[0], true
}

func (o *outbox) drain(ctx context.Context, receiver string) {
	for ctx.Err() == nil {
		a, ok := o.take(receiver)
		if !ok {
			return
		}
		err := o.deliver(ctx, receiver, a)
		if err != nil && ctx.Err() != nil {
			return // still pending, for the next leader
		}
		o.settle(ctx, receiver, a, err)
	}
}

// deliver tries until the receiver has the alert or there is no use in going on.
func (o *outbox) deliver(ctx context.Context, name string, a Alert) error {
	refusals := 0
	var deferred []string // once some recipients of a letter are settled, the rest
	pace := backoff.NewExponentialBackOff()
	pace.MaxInterval = time.Minute
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		receiver, ok := findReceiver(o.policy.Current(), name)
		if !ok {
			return struct{}{}, backoff.Permanent(errReceiverGone)
		}
		if deferred != nil {
			receiver.To = deferred
		}
		// A try under way is finished: cutting it off could only cause a repeat.
		err := send(context.WithoutCancel(ctx), receiver, a)
		o.tries.Add(ctx, 1, metric.WithAttributes(attribute.String("type", string(receiver.Type)), attribute.Bool("ok", err == nil)))
		if some, ok := errors.AsType[*recipientsError](err); ok {
			if deferred = some.deferred; deferred == nil {
				return struct{}{}, backoff.Permanent(err)
			}
		}
		if errors.Is(err, errRefused) {
			refusals++
		}
		if err != nil && (refusals >= maxRefusals || time.Since(a.Time) > giveUpAfter) {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pace), backoff.WithMaxElapsedTime(0), backoff.WithNotify(func(err error, wait time.Duration) {
		o.log.Warn("could not send an alert; will try again", "receiver", name, "event", a.Event, "api", a.API, "in", wait.Round(time.Millisecond), "error", err)
	}))
	return err
}

// settle notes that the receiver is owed this alert no longer.
func (o *outbox) settle(ctx context.Context, receiver string, a Alert, failure error) {
	problem := ""
	if failure != nil {
		problem = failure.Error()
		o.log.Error("gave up on an alert", "receiver", receiver, "event", a.Event, "api", a.API, "error", failure)
	}
	if o.store == nil {
		return
	}
	_, err := backoff.Retry(ctx, func() (struct{}, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), storeTimeout)
		defer cancel()
		return struct{}{}, o.store.SettleAlert(ctx, a.ID, receiver, problem)
	})
	if err != nil {
		o.log.Warn("could not note an alert's delivery; it may be sent again", "receiver", receiver, "error", err)
	}
}

func (o *outbox) busy(receiver string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, running := o.queues[receiver]
	return running
}
