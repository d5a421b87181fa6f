package alert

import (
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Topic is one thing about an API on which its owners are kept up to date.
type Topic string

const (
	topicRetries  Topic = "retries"
	topicBreaker  Topic = "breaker"
	topicBacklog  Topic = "backlog"
	topicOpenTime Topic = "open_time"
)

// Level is where a topic stands. An alert goes out when it changes.
type Level string

const (
	levelClear    Level = ""
	levelFiring   Level = "firing"
	levelManual   Level = "manual" // a person brought it about
	levelRestored Level = "restored"
)

// condition is what is true now of one topic of one API.
type condition struct {
	topic   Topic
	level   Level
	event   policy.Event // empty: the change is noted, and nobody is told
	message string
}

const (
	// A topic that fires flapLimit times within flapWindow is flapping. It then
	// stays fired until it has been clear for flapQuiet.
	flapLimit  = 3
	flapWindow = 30 * time.Minute
	// Limit: how long an API that keeps changing must be steady before its all-clear.
	flapQuiet = 5 * time.Minute

	flapNotice = " It keeps changing, so the next alert waits until it has been steady for 5 minutes."
)

// history is what has been announced on one topic of one API.
type history struct {
	last       model.Alert
	fired      []time.Time // the latest flapLimit times
	clearSince time.Time
}

func (h *history) add(a model.Alert) {
	h.last = a
	if Level(a.Level) == levelFiring {
		h.fired = append(h.fired[max(0, len(h.fired)-flapLimit+1):], a.Time)
	}
}

// wouldFlap reports whether firing now makes the topic a flapping one.
func (h *history) wouldFlap(now time.Time) bool {
	earlier := len(h.fired) - flapLimit + 1
	return earlier >= 0 && now.Sub(h.fired[earlier]) < flapWindow
}

func (h *history) flapping() bool {
	return Level(h.last.Level) == levelFiring && len(h.fired) == flapLimit && h.last.Time.Sub(h.fired[0]) < flapWindow
}

// observe takes the level now, and reports whether to announce it.
// Bad news never waits.
func (h *history) observe(level Level, now time.Time) bool {
	switch {
	case level != levelClear:
		h.clearSince = time.Time{}
	case h.clearSince.IsZero():
		h.clearSince = now
	}
	if level == Level(h.last.Level) {
		return false
	}
	return level != levelClear || !h.flapping() || now.Sub(h.clearSince) >= flapQuiet
}
