package breaker

import "slices"

// evidence is what a closed breaker knows.
type evidence struct {
	all         window
	worst       window // of the agent with the most failures
	worstBy     string
	run         []mark // failures with no success since, oldest report first
	lastSuccess Millis
	expected    [2]mark // the latest Counts.Expected of two different agents, latest first
	notBefore   Millis
	doubt, due  Millis // since when a rule has held, and when that opens the breaker
}

type mark struct {
	by string
	at Millis
	n  int
}

// Reporter is what a machine remembers of one agent. The zero value is the only agent there is.
type Reporter struct {
	ID     string
	gen    int64
	window window
}

// Count adds an agent's results from generation gen. Follow it with Decide.
func (m *Machine) Count(r Rules, now Millis, gen int64, by *Reporter, c Counts) {
	if m.state != Closed || gen != m.gen {
		return
	}
	if by.gen != gen {
		by.gen, by.window = gen, window{}
	}
	m.all.add(r.Window, now, c.Successes, c.Failures)
	if !r.Alone {
		by.window.add(r.Window, now, c.Successes, c.Failures)
		_, theirs := by.window.totals(r.Window, now)
		if _, worst := m.worst.totals(r.Window, now); by.ID == m.worstBy || theirs > worst {
			m.worst, m.worstBy = by.window, by.ID
		}
		m.expect(mark{by: by.ID, at: c.Expected})
	}

	m.lastSuccess = max(m.lastSuccess, min(c.LastSuccess, now))
	m.run = slices.DeleteFunc(m.run, func(k mark) bool {
		return k.at < m.lastSuccess || k.by == by.ID && (c.Successes > 0 || c.Rejoin)
	})
	if m.doubt != 0 && !m.runTooLong(r) && !m.rateTooHigh(r, now) {
		m.doubt = 0 // a new run in this same report starts a new doubt
	}
	if start := min(c.RunStart, now); c.Run > 0 && start >= m.lastSuccess {
		m.run = append(m.run, mark{by: by.ID, at: start, n: c.Run})
		if len(m.run) > maxMarks {
			m.run[0].n += m.run[1].n
			m.run = slices.Delete(m.run, 1, 2)
		}
		if c.Rejoin {
			m.notBefore = now + rejoinWait
		}
	}
}

// Decide raises, drops or acts on a doubt. Call it again at View.Due.
func (m *Machine) Decide(r Rules, now Millis) {
	if m.state != Closed {
		return
	}
	byRun, byRate := m.runTooLong(r), m.rateTooHigh(r, now)
	if !byRun && !byRate {
		m.doubt, m.due = 0, 0
		return
	}
	if m.doubt == 0 {
		m.doubt = now
	}
	reason, due := ReasonRate, m.doubt+Settle
	if r.Alone {
		due = m.doubt
	}
	if byRun {
		if runDue := m.runDue(r, now); !byRate || runDue <= due {
			reason, due = ReasonThreshold, runDue
		}
	}
	if r.Parent {
		reason = ReasonPartitionsFailing
	}
	if m.due = max(due, m.notBefore); now >= m.due {
		m.move(Open, reason, now)
	}
}

// Run is the number of failures with no success since, and the time of the first.
func (m *Machine) Run() (n int, start Millis) {
	for i, k := range m.run {
		if n += k.n; i == 0 {
			start = k.at
		}
	}
	return n, start
}

func (m *Machine) runTooLong(r Rules) bool {
	n, _ := m.Run()
	return r.Threshold > 0 && n >= r.Threshold
}

// runDue waits out a run that may be chance. When one agent alone is failing,
// it also waits for any other agent whose next success is expected.
func (m *Machine) runDue(r Rules, now Millis) Millis {
	if ok, _ := m.all.totals(r.Window, now); r.Alone && ok < heavyTraffic {
		return m.doubt
	}
	due, first := m.doubt+Settle, m.run[0].by
	if slices.ContainsFunc(m.run, func(k mark) bool { return k.by != first }) {
		return due
	}
	for _, e := range m.expected {
		if e.by != first {
			due = max(due, e.at)
		}
	}
	return due
}

// rateTooHigh holds only if it also holds without the worst agent, or that agent is the only one.
func (m *Machine) rateTooHigh(r Rules, now Millis) bool {
	ok, failed := m.all.totals(r.Window, now)
	if r.Rate <= 0 || failed == 0 || ok+failed < r.MinCalls || float64(failed)/float64(ok+failed) < r.Rate {
		return false
	}
	worstOK, worstFailed := m.worst.totals(r.Window, now)
	ok, failed = ok-worstOK, failed-worstFailed
	return ok <= 0 || failed > 0 && float64(failed)/float64(ok+failed) >= r.Rate
}

func (m *Machine) expect(e mark) {
	switch first, second := &m.expected[0], &m.expected[1]; {
	case e.by == first.by:
		first.at = max(first.at, e.at)
	case e.at > first.at:
		*first, *second = e, *first
	case e.at > second.at:
		*second = e
	}
}
