package order

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
)

// This file is the collectors' side.

// State is an epoch as it stands.
type State struct {
	Epoch  string
	Whole  bool
	Age    time.Duration
	Now    call.Place
	Agents map[string]Agent
}

// Agent is an agent's last Report.
type Agent struct {
	Settled  Serial
	CaughtUp string
	// Silence leaves out any time in which no collector could have heard it.
	Silence time.Duration
}

// Tend returns the state. It begins a new epoch if Redis has gone back to before last, as a stale replica or a snapshot does.
func (m *Marks) Tend(ctx context.Context, last State) (State, error) {
	return m.tend(ctx, last, "")
}

// DeclareWhole ends the rebuilding of an epoch, unless another has begun.
func (m *Marks) DeclareWhole(ctx context.Context, rebuilt State) (State, error) {
	return m.tend(ctx, rebuilt, rebuilt.Epoch)
}

func (m *Marks) tend(ctx context.Context, last State, rebuilt string) (State, error) {
	reply, err := tendScript.Run(ctx, m.redis, keys, rand.Text(), last.Epoch, int64(last.Now), rebuilt).StringSlice()
	if err != nil {
		return last, fmt.Errorf("tend the order marks: %w", err)
	}
	now, resumed := number(reply[2]), number(reply[4])
	s := State{Epoch: reply[0], Whole: reply[1] == "1", Now: call.Place(now), Age: micros(now - number(reply[3])), Agents: map[string]Agent{}}
	for pair := range slices.Chunk(reply[5:], 2) {
		s.Agents[pair[0]] = parseAgent(pair[1], now, resumed)
	}
	return s, nil
}

func parseAgent(text string, now, resumed int64) Agent {
	seen, rest, _ := strings.Cut(text, " ")
	settled, caughtUp, _ := strings.Cut(rest, " ")
	return Agent{Settled: Serial(number(settled)), CaughtUp: caughtUp, Silence: micros(now - max(number(seen), resumed))}
}

// number is 0 for anything else.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// Expect lists agents that have yet to report in this epoch.
func (m *Marks) Expect(ctx context.Context, agents []string) error {
	_, err := m.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, agent := range agents {
			pipe.HSetNX(ctx, agentsKey, agent, "0 0 ")
		}
		return nil
	})
	return err
}

// Forget drops an agent's report.
func (m *Marks) Forget(ctx context.Context, agent string) error {
	return m.redis.HDel(ctx, agentsKey, agent).Err()
}

// Ahead returns, for each mark, the first so many of its chain that stand before it.
func (m *Marks) Ahead(ctx context.Context, marks []Mark, most int) (ahead [][]Sighting, whole bool, err error) {
	whole = true
	for part := range slices.Chunk(marks, max(marksAScript/most, 1)) {
		var bounds []any
		for _, mark := range part {
			bounds = append(bounds, "["+string(mark.Key[:]), "("+mark.member())
		}
		found, stillWhole, err := m.sight(ctx, most, bounds)
		if err != nil {
			return nil, false, err
		}
		ahead, whole = append(ahead, found...), whole && stillWhole
	}
	return ahead, whole, nil
}

// ScanPage is how many marks Scan returns, until the last page.
const ScanPage = marksAScript

// Scan returns the next marks of all chains. The zero Mark is before the first.
func (m *Marks) Scan(ctx context.Context, after Mark) ([]Sighting, error) {
	found, _, err := m.sight(ctx, marksAScript, []any{"(" + after.member(), "+"})
	if err != nil {
		return nil, err
	}
	return found[0], nil
}

func (m *Marks) sight(ctx context.Context, most int, bounds []any) (found [][]Sighting, whole bool, err error) {
	reply, err := sightScript.Run(ctx, m.redis, keys, append([]any{most}, bounds...)...).StringSlice()
	if err != nil {
		return nil, false, fmt.Errorf("read order marks: %w", err)
	}
	now, resumed := number(reply[1]), number(reply[2])
	found = make([][]Sighting, len(bounds)/2)
	for row := range slices.Chunk(reply[3:], 4) {
		mark, ok := parseMark(row[1])
		if !ok {
			continue
		}
		i, serial, agent := number(row[0]), row[2], parseAgent(row[3], now, resumed)
		found[i] = append(found[i], Sighting{Mark: mark, InSpool: serial != "" && Serial(number(serial)) >= agent.Settled, Silence: agent.Silence})
	}
	return found, reply[0] == "1", nil
}
