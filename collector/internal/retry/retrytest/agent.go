package retrytest

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/keyring"
	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Answer plays the API for one retry. It returns the attempt's verdict, and may block until ctx ends.
type Answer func(ctx context.Context, retry *control.Retry) call.Record

// Status is the verdict on a reply with this status.
func Status(status int) call.Record {
	return call.Record{Status: status, Outcome: call.OutcomeOf(status)}
}

// Fleet returns a fleet with one agent of the workload shop, which reports to the rig what answer says.
// It speaks the real control stream, and sends nothing anywhere.
func (r *Rig) Fleet(keys *keyring.Keyring, answer Answer) *fleet.Fleet {
	f := fleet.New(fleet.Options{Log: r.Log, Policy: r.Policy, Redis: r.Redis, Keyring: keys})
	f.AddAuthenticator(func(context.Context, string) (string, error) { return Queue.Workload, nil })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(r.T, err)
	server := grpc.NewServer()
	control.RegisterControlServer(server, f)
	go func() { _ = server.Serve(listener) }()
	r.T.Cleanup(server.Stop)

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(r.T, err)
	r.T.Cleanup(func() { _ = conn.Close() })
	stream, err := control.NewControlClient(conn).Connect(metadata.AppendToOutgoingContext(r.T.Context(), "authorization", "Bearer any"))
	require.NoError(r.T, err)
	a := &agent{rig: r, stream: stream, began: time.Now(), answer: answer}
	a.say(&control.AgentMessage{Message: &control.AgentMessage_Hello{Hello: &control.Hello{Capacity: 1024, Capabilities: policy.Capabilities(), Status: &control.Status{}}}})
	r.Go(a.listen)
	r.Go(func(ctx context.Context) error { return loop.Every(ctx, r.Log, "ship", 20*time.Millisecond, a.ship) })
	r.Go(func(ctx context.Context) error {
		return loop.Every(ctx, r.Log, "report", control.StatusInterval/2, a.report)
	})
	require.Eventually(r.T, func() bool { return f.Room(Queue.Workload, Queue.API) > 0 }, time.Minute, time.Millisecond)
	return f
}

// Go runs a loop until the test ends.
func (r *Rig) Go(run func(context.Context) error) {
	var running sync.WaitGroup
	running.Go(func() { _ = run(r.T.Context()) })
	r.T.Cleanup(running.Wait)
}

type agent struct {
	rig    *Rig
	stream control.Control_ConnectClient
	began  time.Time
	answer Answer

	mu    sync.Mutex
	spool []model.Row
}

func (a *agent) say(message *control.AgentMessage) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.stream.Send(message) // it fails only once the test is over
}

func (a *agent) report(context.Context) error {
	a.say(&control.AgentMessage{Message: &control.AgentMessage_Status{Status: &control.Status{ClockMs: time.Since(a.began).Milliseconds()}}})
	return nil
}

func (a *agent) listen(ctx context.Context) error {
	for {
		message, err := a.stream.Recv()
		if err != nil {
			return err
		}
		if retry := message.GetRetry(); retry != nil {
			go a.attempt(ctx, retry)
		}
	}
}

func (a *agent) attempt(ctx context.Context, retry *control.Retry) {
	going := true
	for _, next := range append([]*control.Retry{retry}, retry.GetThen()...) {
		verdict := call.Record{Declined: true, Outcome: call.NotSent, Cause: call.CauseInOrder}
		if going {
			verdict = a.answer(ctx, next)
		}
		going = verdict.Outcome == call.Delivered
		a.record(next, verdict)
	}
	a.say(&control.AgentMessage{Message: &control.AgentMessage_Finished{Finished: &control.Finished{ErrandId: retry.GetErrandId()}}})
}

func (a *agent) record(retry *control.Retry, verdict call.Record) {
	row := model.Row{Workload: Queue.Workload, Record: verdict}
	row.Kind, row.ID, row.ErrandID, row.API, row.Start = call.KindRetry, uuid.UUID(retry.GetCallId()), uuid.UUID(retry.GetErrandId()), retry.GetApi(), time.Now()
	a.mu.Lock()
	a.spool = append(a.spool, row)
	a.mu.Unlock()
}

func (a *agent) ship(ctx context.Context) error {
	a.mu.Lock()
	rows := slices.Clone(a.spool)
	a.mu.Unlock()
	if _, err := (&ingest.Receiver{Engine: a.rig.Engine}).Receive(ctx, rows); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.spool = a.spool[len(rows):]
	return nil
}
