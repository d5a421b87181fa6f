package uplink

import (
	"context"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/agent/internal/spool"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/version"
)

// runControl keeps a control stream open until Leave. It logs a failure once, not at every try.
func (u *Uplink) runControl(ctx context.Context, agent Agent) {
	defer close(u.left)
	wait, lastFailure := newBackOff(), ""
	for {
		err := u.converse(ctx, agent)
		select {
		case <-u.leaving:
			return // still connected, as far as records go
		default:
		}
		u.noteLoss()
		if u.connected.Swap(false) {
			wait.Reset()
			lastFailure = ""
		}
		if ctx.Err() == nil && err.Error() != lastFailure {
			lastFailure = err.Error()
			u.log.Warn("not connected to the collector; calls still flow, and their records wait in the spool", "error", err)
		}
		select {
		case <-time.After(wait.NextBackOff()):
		case <-u.leaving:
			return
		case <-ctx.Done():
			return
		}
	}
}

// Leave follows Drain. It asks the collector to end the stream, and declines the errands
// that were already on their way. One left unread would count as possibly sent.
func (u *Uplink) Leave(ctx context.Context) {
	close(u.leaving)
	if !u.streaming.Load() { // a later stream would begin by saying that the agent drains
		return
	}
	select {
	case <-u.left:
	case <-ctx.Done():
	}
}

// converse serves one stream until it fails. Its errands outlive it: their results take the spool.
func (u *Uplink) converse(ctx context.Context, agent Agent) error {
	streamCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	stream, err := control.NewControlClient(u.conn).Connect(streamCtx)
	if err != nil {
		return err
	}
	u.streaming.Store(true)
	defer u.streaming.Store(false)
	finished := make(chan *control.Finished, capacity)
	spoken := make(chan struct{})
	go func() {
		defer close(spoken)
		u.speak(streamCtx, stream, agent, finished)
	}()
	defer func() { hangUp(); <-spoken }()
	finish := func(message *control.Finished) {
		select {
		case finished <- message:
		case <-streamCtx.Done():
		}
	}

	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		switch message := message.GetMessage().(type) {
		case *control.CollectorMessage_Config:
			if !u.connected.Swap(true) {
				u.log.Info("connected to the collector", "workload", message.Config.GetWorkload(), "agent", u.id)
			}
			if err := agent.Configure(message.Config); err != nil {
				u.log.Error("the collector's policy was not applied; the last one stays in force", "error", err)
			}
			u.announce()
		case *control.CollectorMessage_Retry:
			u.startRetry(agent, message.Retry, finish)
		case *control.CollectorMessage_Probe:
			u.startProbe(agent, message.Probe)
		case *control.CollectorMessage_Sharers:
			agent.Share(message.Sharers)
		case *control.CollectorMessage_Pulse:
			u.pulse.keep(message.Pulse)
		}
	}
}

// speak is the stream's only sender. A failed Send ends the stream, and Recv then says why.
func (u *Uplink) speak(ctx context.Context, stream control.Control_ConnectClient, agent Agent, finished <-chan *control.Finished) {
	ticker := time.NewTicker(control.StatusInterval)
	defer ticker.Stop()
	next := &control.AgentMessage{Message: &control.AgentMessage_Hello{Hello: &control.Hello{
		AgentId: u.id, Hostname: validText(u.hostname), Version: version.Version, Capacity: capacity, Status: u.status(agent),
		Capabilities: policy.Capabilities(), Pulse: u.pulse.last(),
	}}}
	for stream.Send(next) == nil {
		select {
		case message := <-finished:
			next = &control.AgentMessage{Message: &control.AgentMessage_Finished{Finished: message}}
			continue
		case <-ticker.C:
		case <-u.news:
		case <-u.leaving:
			_ = stream.CloseSend() // it always returns nil
			return
		case <-ctx.Done():
			return
		}
		next = &control.AgentMessage{Message: &control.AgentMessage_Status{Status: u.status(agent)}}
	}
}

func (u *Uplink) status(agent Agent) *control.Status {
	stats := u.options.Spool.Stats()
	status := &control.Status{
		ClockMs:      u.Clock(),
		Draining:     u.errands.isDraining(),
		SpoolRecords: uint64(stats.Records[spool.Urgent] + stats.Records[spool.Ordinary]),
		SpoolBytes:   uint64(stats.Bytes[spool.Urgent] + stats.Bytes[spool.Ordinary]),
	}
	for _, count := range stats.Dropped {
		status.DroppedRecords += count
	}
	agent.Describe(status)
	problems, failures := status.Problems, status.TrustFailures
	if stats.DiskError != nil {
		problems = append(problems, &control.Problem{Message: "the spool cannot be written: " + stats.DiskError.Error()})
	}

	// These hold text from clients and plugins, and one invalid string would end the stream.
	status.Problems, status.TrustFailures = nil, map[string]uint64{}
	for _, problem := range problems {
		status.Problems = append(status.Problems, &control.Problem{
			Api: problem.GetApi(), Message: validText(problem.GetMessage()), Kind: problem.GetKind(), CallsPass: problem.GetCallsPass(),
		})
	}
	for host, count := range failures {
		status.TrustFailures[validText(host)] += count
	}
	return status
}

func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
