package chaos_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	// recovery is how long the agents may take to find Redis again, and the collectors to make their login.
	recovery = 2 * time.Second
	// longestRecovery is the most that an agent's own log can add to that.
	longestRecovery = 30 * time.Second
)

// history is when things were broken.
type history struct {
	spells []spell
	kills  []agentKill
}

type spell struct {
	upsets   upset
	from, to time.Time
}

func (s spell) String() string {
	return fmt.Sprintf("\n%s to %s: upset %d", s.from.Format(time.StampMilli), s.to.Format(time.StampMilli), s.upsets)
}

type agentKill struct {
	agent int
	at    time.Time
}

// upset reports whether a fault of at least this kind, or the recovery from it, fell between two times.
func (h history) upset(least upset, from, to time.Time) bool {
	return slices.ContainsFunc(h.spells, func(s spell) bool {
		return s.upsets >= least && s.from.Before(to) && s.to.Add(recovery).After(from)
	})
}

// redisNews matches an agent's word that its limits, or its order, have lost Redis or found it again.
var redisNews = regexp.MustCompile(`(?m)^time=(\S+) .*msg="(Redis is out of reach;.*(?:each limit|keeps order)|limits are shared|order is kept)(.*)$`)

// stalls are the times in which an agent had given Redis up because the machine was too busy for it to answer in time.
// Any other loss counts only if a fault explains it.
func (h history) stalls(agentLog string) (stalls []spell) {
	open := map[bool]int{} // by whether it is the limits' loss
	for _, line := range redisNews.FindAllStringSubmatch(agentLog, -1) {
		at, _ := time.Parse(time.RFC3339, line[1])
		lost, ofLimits := strings.HasPrefix(line[2], "Redis"), strings.Contains(line[2], "limit")
		if i, was := open[ofLimits]; was && at.Before(stalls[i].to) {
			stalls[i].to = at
		}
		delete(open, ofLimits)
		if late := strings.Contains(line[3], "timeout") || strings.Contains(line[3], "deadline"); lost && (late || h.upset(reach, at, at)) {
			open[ofLimits], stalls = len(stalls), append(stalls, spell{reach, at.Add(-time.Second), at.Add(longestRecovery)})
		}
	}
	return stalls
}

func TestOnlyALateRedisIsAStall(t *testing.T) {
	const log = `time=2026-01-01T00:00:01Z level=WARN msg="Redis is out of reach; this agent keeps order only among its own calls" error="i/o timeout"
time=2026-01-01T00:00:02Z level=INFO msg="limits are shared with the fleet through Redis"
time=2026-01-01T00:00:03Z level=INFO msg="order is kept with the fleet through Redis"
time=2026-01-01T00:00:09Z level=WARN msg="Redis is out of reach; this agent keeps to its share of each limit" error="NOSCRIPT"
`
	from := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	require.Equal(t, []spell{{reach, from, from.Add(3 * time.Second)}}, history{}.stalls(log))
}
