package schedule

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Stock is what Redis holds of a line.
type Stock struct {
	Entries int

	laneSize, ordinaryDue, loginDue int
}

// Room is how many more due calls a lane would keep, or none while it is over half full of them.
func (s Stock) Room(lane Lane) int {
	due := s.ordinaryDue
	if lane == LoginLane {
		due = s.loginDue
	}
	if due > s.laneSize/2 {
		return 0
	}
	return s.laneSize - due
}

// Survey returns the stock of each line. It also gives back its turn to any that has lost it.
func (s *Schedule) Survey(ctx context.Context, lines []model.Line, now time.Time) (map[model.Line]Stock, error) {
	runs, parts := overLines(lines, s.LaneSize(), leastShare, s.queueSize(), now.UnixMilli())
	stocks := make(map[model.Line]Stock, len(lines))
	for i := range runs { // one at a time, so that Redis serves others in between
		replies, err := s.runAll(ctx, surveyScript, runs[i:i+1])
		if err != nil {
			return nil, err
		}
		figures, err := replies[0].Int64Slice()
		if err != nil {
			return nil, err
		}
		for j, line := range parts[i] {
			of := figures[4*j:]
			stocks[line] = Stock{int(of[0]), int(of[1]), int(of[2]), int(of[3])}
		}
	}
	return stocks, nil
}

// Park takes lines out of the turns, so that they cost a round nothing until Unpark.
func (s *Schedule) Park(ctx context.Context, lines []model.Line) error {
	runs, _ := overLines(lines, time.Now().UnixMilli(), true)
	_, err := s.runAll(ctx, parkScript, runs)
	return err
}

// Unpark gives a turn to those of the lines that are parked.
func (s *Schedule) Unpark(ctx context.Context, lines []model.Line) error {
	runs, _ := overLines(lines, time.Now().UnixMilli(), false)
	_, err := s.runAll(ctx, parkScript, runs)
	return err
}

// Parked returns some of each queue's parked lines, and moves its cursor on to the next. A cursor starts and ends at 0.
func (s *Schedule) Parked(ctx context.Context, cursors map[model.Queue]uint64) (lines []model.Line, _ error) {
	pipe, pages := s.redis.Pipeline(), map[model.Queue]*redis.ScanCmd{}
	for queue, cursor := range cursors {
		pages[queue] = pipe.SScan(ctx, queueKey(queue, "parked"), cursor, "", 4*itemsAScript)
	}
	_, err := pipe.Exec(ctx)
	for queue, page := range pages {
		var partitions []string
		partitions, cursors[queue] = page.Val()
		lines = append(lines, linesOf(queue, partitions)...)
	}
	return lines, err
}

// TakeSpilled returns lines that have had no room for an entry since it was last called.
func (s *Schedule) TakeSpilled(ctx context.Context) ([]model.Line, error) {
	names, err := s.redis.SPopN(ctx, spilledKey, 1000).Result()
	if errors.Is(err, redis.Nil) {
		err = nil
	}
	lines := make([]model.Line, len(names))
	for i, name := range names {
		queue, partition, _ := strings.Cut(name, "\n")
		lines[i] = model.Line{Queue: queueNamed(queue), Partition: call.Partition(partition)}
	}
	return lines, err
}

func (s *Schedule) noteSpilled(ctx context.Context, lines []model.Line) error {
	names := make([]any, len(lines))
	for i, line := range lines {
		names[i] = nameOf(line.Queue) + "\n" + string(line.Partition)
	}
	return s.addTo(ctx, spilledKey, names)
}
