package breaker

import "slices"

// Machine is one breaker. Time is always an argument. It is not safe for concurrent use.
type Machine struct {
	state   State
	gen     int64
	since   Millis
	trials  []trial
	changed func(Transition)
	evidence
}

type trial struct {
	id      string
	expires Millis
	passed  bool
}

// NewMachine returns a closed breaker that calls changed at each transition.
func NewMachine(changed func(Transition)) *Machine {
	return &Machine{state: Closed, changed: changed}
}

// View returns the machine's position.
func (m *Machine) View() View {
	v := View{State: m.state, Gen: m.gen, Since: m.since, Due: m.due, Taken: len(m.trials)}
	for _, t := range m.trials {
		if !t.passed && (v.Lapse == 0 || t.expires < v.Lapse) {
			v.Lapse = t.expires
		}
	}
	return v
}

// Reset starts a generation in the given state, with no transition.
func (m *Machine) Reset(state State, since Millis) {
	*m = Machine{state: state, gen: m.gen + 1, since: since, changed: m.changed}
}

func (m *Machine) move(to State, reason Reason, now Millis) {
	from := m.state
	m.Reset(to, now)
	m.changed(Transition{From: from, To: to, Reason: reason, Gen: m.gen, At: now})
}

// Ask reports whether the call with this id may go ahead as a trial. Asking twice takes one place.
func (m *Machine) Ask(r Rules, now Millis, id string) bool {
	if m.state == Open && now >= m.since+r.Cooldown {
		m.move(HalfOpen, ReasonCooldownOver, now)
	}
	if m.state != HalfOpen {
		return false
	}
	m.trials = slices.DeleteFunc(m.trials, func(t trial) bool { return !t.passed && t.expires <= now })
	m.closeIfPassed(r, now) // the policy may have lowered the number of trials
	switch {
	case m.state != HalfOpen:
		return false
	case m.find(id) >= 0:
		return true
	case len(m.trials) >= r.Trials:
		return false
	}
	m.trials = append(m.trials, trial{id: id, expires: now + r.Lease})
	return true
}

// Renew extends a trial's lease, unless it has been given out again.
func (m *Machine) Renew(r Rules, now Millis, id string) {
	if i := m.find(id); i >= 0 {
		m.trials[i].expires = now + r.Lease
	}
}

// Judge ends a trial. A result that outlived its lease still counts in its generation.
func (m *Machine) Judge(r Rules, now Millis, v Verdict) {
	i := m.find(v.Trial)
	switch {
	case v.Result == Neutral:
		if i >= 0 && !m.trials[i].passed {
			m.trials = slices.Delete(m.trials, i, i+1)
		}
	case m.state != HalfOpen || v.Gen != m.gen:
	case v.Result == Failure:
		m.move(Open, ReasonTrialFailed, now)
	default:
		if i < 0 {
			i = len(m.trials)
			m.trials = append(m.trials, trial{id: v.Trial})
		}
		m.trials[i].passed = true
		m.closeIfPassed(r, now)
	}
}

func (m *Machine) closeIfPassed(r Rules, now Millis) {
	passed := 0
	for _, t := range m.trials {
		if t.passed {
			passed++
		}
	}
	if passed >= r.Trials {
		m.move(Closed, ReasonTrialsPassed, now)
	}
}

func (m *Machine) find(id string) int {
	return slices.IndexFunc(m.trials, func(t trial) bool { return t.id == id })
}
