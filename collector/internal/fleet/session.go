package fleet

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/google/uuid"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/shared/control"
)

const (
	// recheckEvery is how long a revoked or expired token keeps its stream.
	recheckEvery = 15 * time.Second
	// silentAfter is how long without a status before an agent gets no errands.
	silentAfter = 3 * control.StatusInterval
	// easeOffFor is the rest that an API gets on an agent whose own gate refused it.
	easeOffFor  = time.Second
	maxCapacity = 4096
)

// session is one connected agent. The fleet's mutex guards what changes.
type session struct {
	workload    string
	hello       *control.Hello
	capacity    int
	connectedAt time.Time
	errands     chan outgoing

	status   *control.Status
	statusAt time.Time
	// clockZero is no earlier than the moment when the agent's clock read zero,
	// so a deadline converted by it is never late.
	clockZero time.Time
	closed    bool
	total     load
	taken     map[string]load      // by API
	running   map[uuid.UUID]place  // by errand
	gatedAt   map[string]time.Time // by API, until an errand gets through again
}

// Connect implements control.ControlServer.
func (f *Fleet) Connect(stream control.Control_ConnectServer) error {
	workload, err := f.Authenticate(stream.Context())
	if err != nil {
		return err
	}
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello := first.GetHello()
	if hello == nil {
		return status.Error(codes.InvalidArgument, "the first message must be Hello")
	}
	if f.pulses != nil { // before it can be given any work
		f.pulses.Hear(hello.GetPulse())
	}
	s := f.join(workload, hello)
	defer f.leave(s)

	received := make(chan error, 1)
	go func() { received <- f.receive(stream, s) }()
	err = f.serve(stream, s, received)
	f.recall(s)
	if errors.Is(err, io.EOF) { // the agent is leaving, and reads on to the end
		return nil
	}
	return err
}

// recall closes the session to errands, and takes back those that it has not sent.
func (f *Fleet) recall(s *session) {
	f.mu.Lock()
	s.closed = true
	f.mu.Unlock()
	for len(s.errands) > 0 {
		if errand := <-s.errands; errand.unsent != nil {
			errand.unsent()
		}
	}
}

func (f *Fleet) serve(stream control.Control_ConnectServer, s *session, received <-chan error) error {
	recheck := time.NewTicker(recheckEvery)
	defer recheck.Stop()
	var policyChanged, keysChanged <-chan struct{}
	var pulse []byte
	var sharers *control.Sharers
	passOn := time.NewTicker(control.StatusInterval)
	defer passOn.Stop()
	configure := func() error {
		var config *control.Config
		config, policyChanged, keysChanged = f.config(s.workload, s.hello.GetCapabilities())
		return stream.Send(&control.CollectorMessage{Message: &control.CollectorMessage_Config{Config: config}})
	}
	err := configure()
	for err == nil {
		select {
		case errand := <-s.errands:
			err = stream.Send(errand.message)
		case <-policyChanged:
			err = configure()
		case <-keysChanged:
			err = configure()
		case <-passOn.C:
			if pulse, err = f.passOnPulse(stream, pulse); err == nil {
				sharers, err = f.passOnSharers(stream, s.workload, sharers)
			}
		case <-recheck.C:
			err = f.recheck(stream.Context())
		case err = <-received:
		case <-f.closing:
			for len(s.errands) > 0 && stream.Send((<-s.errands).message) == nil {
			}
			err = status.Error(codes.Unavailable, "the collector is shutting down")
		}
	}
	return err
}

// recheck ends a stream only on a definite refusal, not because the check could not be made.
func (f *Fleet) recheck(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if _, err := f.Authenticate(ctx); status.Code(err) == codes.Unauthenticated {
		return err
	}
	return nil
}

func (f *Fleet) receive(stream control.Control_ConnectServer, s *session) error {
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		f.mu.Lock()
		if report := message.GetStatus(); report != nil {
			s.noteStatus(report, time.Now())
		}
		if finished := message.GetFinished(); finished != nil {
			s.noteFinished(finished, time.Now())
		}
		f.mu.Unlock()
	}
}

func (s *session) noteStatus(report *control.Status, now time.Time) {
	zero := now.Add(-time.Duration(report.GetClockMs()) * time.Millisecond)
	// The quickest message gives the best estimate. Letting it slip by 1% follows clocks that drift apart.
	if slipped := s.clockZero.Add(now.Sub(s.statusAt) / 100); !s.statusAt.IsZero() && slipped.Before(zero) {
		zero = slipped
	}
	s.status, s.statusAt, s.clockZero = report, now, zero
}

func (s *session) noteFinished(finished *control.Finished, now time.Time) {
	id, _ := uuid.FromBytes(finished.GetErrandId()) // a malformed id is no running errand
	held, ok := s.running[id]
	if !ok {
		return
	}
	delete(s.running, id)
	held.free()
	if finished.GetGated() {
		s.gatedAt[held.api] = now
	} else {
		delete(s.gatedAt, held.api)
	}
}

func (f *Fleet) join(workload string, hello *control.Hello) *session {
	capacity := int(min(hello.GetCapacity(), maxCapacity))
	s := &session{
		workload: workload, hello: hello, capacity: capacity, connectedAt: time.Now(),
		errands: make(chan outgoing, capacity+probeRoom),
		taken:   map[string]load{}, running: map[uuid.UUID]place{}, gatedAt: map[string]time.Time{},
	}
	s.noteStatus(hello.GetStatus(), s.connectedAt)
	f.log.Info("agent connected", "workload", workload, "agent", hello.GetAgentId())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sessions[workload] = append(f.sessions[workload], s)
	return s
}

func (f *Fleet) leave(s *session) {
	f.log.Info("agent disconnected", "workload", s.workload, "agent", s.hello.GetAgentId())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.lastSeen[s.workload] = time.Now()
	if f.sessions[s.workload] = slices.DeleteFunc(f.sessions[s.workload], func(other *session) bool { return other == s }); len(f.sessions[s.workload]) == 0 {
		delete(f.sessions, s.workload)
	}
}
