package health

import (
	"cmp"
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	keyPrefix    = "outrigger:v1:health:"
	redisTimeout = time.Second

	probeTick = 100 * time.Millisecond
	// A collector asks about each API at least this often, to share the live
	// successes that it has seen and to notice an emptied Redis.
	longestWait = 5 * time.Second
	// resultGrace is how long after the probe's timeout its result may arrive and still count.
	resultGrace = 30 * time.Second
)

var (
	//go:embed turn.lua
	turnSource string
	//go:embed result.lua
	resultSource string

	turnScript, resultScript = redis.NewScript(turnSource), redis.NewScript(resultSource)
)

func keys(api string, errand uuid.UUID) []string {
	base := keyPrefix + "{" + api + "}"
	return []string{base, base + ":order:" + errand.String()}
}

// NoteSuccess tells of a call that the API took at the given time.
func (m *Monitor) NoteSuccess(api string, at time.Time) {
	if m.opts.Policy.Current().API(api) == nil {
		return
	}
	if now := time.Now(); at.After(now) {
		at = now // an agent's clock that runs ahead must not put off probes
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if at.After(m.successes[api]) {
		m.successes[api] = at
	}
}

func (m *Monitor) probe(ctx context.Context) {
	var current *policy.Policy
	var next map[string]time.Time
	failing := false
	for loop.Sleep(ctx, probeTick) {
		if !m.Loaded() {
			continue
		}
		if p := m.opts.Policy.Current(); p != current {
			current, next = p, map[string]time.Time{}
		}
		for _, api := range current.APIs {
			if time.Now().Before(next[api.Name]) {
				continue
			}
			wait, err := m.takeTurn(ctx, api)
			if err != nil {
				if !failing && ctx.Err() == nil {
					m.opts.Log.Warn("could not check health; will keep trying", "api", api.Name, "error", err)
				}
				wait = time.Second
			}
			failing = err != nil
			next[api.Name] = time.Now().Add(min(wait, longestWait))
		}
	}
}

// takeTurn checks the API if it is due and no other collector has, and returns when to ask again.
func (m *Monitor) takeTurn(ctx context.Context, api *policy.API) (time.Duration, error) {
	if !monitored(api) {
		if m.state(api.Name) == Unknown {
			return longestWait, nil
		}
		return longestWait, m.setState(ctx, api.Name, Unknown, "probes were turned off")
	}
	liveAge := int64(-1)
	m.mu.Lock()
	if at, ok := m.successes[api.Name]; ok {
		liveAge = max(0, time.Since(at).Milliseconds())
	}
	m.mu.Unlock()
	workload, ok := m.opts.Prober.ProbeWorkload(api)
	if !ok {
		workload = ""
	}

	errand := uuid.New()
	ask, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	reply, err := turnScript.Run(ask, m.opts.Redis, keys(api.Name, errand),
		api.Health.Interval.Milliseconds(), (api.Health.Timeout + resultGrace).Milliseconds(), workload, liveAge).Slice()
	if err != nil {
		return 0, fmt.Errorf("ask Redis whose turn it is: %w", err)
	}
	n, _ := reply[1].(int64)
	switch reply[0] {
	case "live":
		return api.Health.Interval, m.judge(ctx, api, int(n), "calls are succeeding")
	case "probe":
		m.opts.Prober.Probe(api, workload, errand) // one that does not go out is one that never comes back
		return api.Health.Interval, nil
	}
	if n == 0 {
		return min(api.Health.Interval, 500*time.Millisecond), nil // due, and no agent here to send it
	}
	return time.Duration(n) * time.Millisecond, nil
}

// HandleProbes counts the results of probes. It never fails: a result that is
// lost is made up for by the next, and must not hold up the calls in its batch.
func (m *Monitor) HandleProbes(ctx context.Context, rows []model.Row) error {
	for i := range rows {
		if err := m.count(ctx, &rows[i]); err != nil {
			m.opts.Log.Warn("could not count a probe", "api", rows[i].API, "error", err)
			break
		}
	}
	return nil
}

func (m *Monitor) count(ctx context.Context, row *model.Row) error {
	api := m.opts.Policy.Current().API(row.API)
	if !monitored(api) || row.Declined || row.Cause == call.CauseTransform {
		return nil // it says nothing of the API
	}
	ask, cancel := context.WithTimeout(ctx, redisTimeout)
	defer cancel()
	streak, err := resultScript.Run(ask, m.opts.Redis, keys(api.Name, row.ErrandID), row.Workload, row.Outcome == call.Delivered).Int()
	if err != nil {
		return err
	}
	detail := cmp.Or(row.Error, string(row.Cause))
	if row.Status != 0 {
		detail = fmt.Sprintf("the probe got status %d", row.Status)
	}
	if streak < 0 {
		m.noteFailure(ask, api.Name, detail)
	}
	return m.judge(ctx, api, streak, detail)
}

func (m *Monitor) judge(ctx context.Context, api *policy.API, streak int, detail string) error {
	now := m.state(api.Name)
	if next := nextState(now, streak, api.Health); next != now && m.Loaded() {
		return m.setState(ctx, api.Name, next, detail)
	}
	return nil
}

// state is the stored state, whether or not the API is still monitored.
func (m *Monitor) state(api string) State {
	latest, _ := m.latest.Get()
	return stateOf(latest[api])
}

// nextState applies a run of like results: good ones above zero, failures below.
func nextState(now State, streak int, rules policy.Health) State {
	switch {
	case streak < 0 && -streak >= rules.UnhealthyAfter:
		return Unhealthy
	case streak > 0 && (now == Unknown || streak >= rules.HealthyAfter):
		return Healthy
	}
	return now
}
