package schedule

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Holds is what an API's own answers hold.
type Holds struct {
	Resting    bool // the whole API, since one partition after another has gone unanswered
	Partitions map[call.Partition]Hold
}

// Hold is why a partition's retries wait, and until when.
type Hold struct {
	Reason call.Reason
	Until  time.Time
}

// Holds returns those of each of these APIs.
func (s *Schedule) Holds(ctx context.Context, apis []string) (map[string]Holds, error) {
	if standby := s.Standby(); standby != nil {
		return standby.holds(apis), nil
	}
	clock, err := s.redis.Time(ctx).Result()
	if err != nil {
		return nil, err
	}
	type replies struct {
		restUntil                   *redis.StringCmd
		resting, throttled, limited *redis.ZSliceCmd
	}
	pipe, asked := s.redis.Pipeline(), map[string]replies{}
	ahead := &redis.ZRangeBy{Min: "(" + strconv.FormatInt(clock.UnixMilli(), 10), Max: "+inf"}
	for _, api := range apis {
		if _, repeated := asked[api]; !repeated {
			asked[api] = replies{
				pipe.HGet(ctx, paceKey(api), "rest_until"),
				pipe.ZRangeByScoreWithScores(ctx, apiKey(api, "resting"), ahead), pipe.ZRangeByScoreWithScores(ctx, apiKey(api, "throttled"), ahead),
				pipe.ZRangeByScoreWithScores(ctx, apiKey(api, "limited"), ahead),
			}
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	holds := make(map[string]Holds, len(asked))
	for api, of := range asked {
		restUntil, _ := of.restUntil.Int64() // zero for an API with no pace
		h := Holds{Resting: restUntil > clock.UnixMilli(), Partitions: map[call.Partition]Hold{}}
		h.add(of.limited.Val(), call.ReasonRateLimited)
		h.add(of.resting.Val(), call.ReasonUnanswered)
		h.add(of.throttled.Val(), call.ReasonRetryAfter)
		holds[api] = h
	}
	return holds, nil
}

func (h Holds) add(partitions []redis.Z, reason call.Reason) {
	for _, z := range partitions {
		h.Partitions[call.Partition(z.Member.(string))] = Hold{reason, time.UnixMilli(int64(z.Score))}
	}
}

func (s *Standby) holds(apis []string) map[string]Holds {
	s.mu.Lock()
	defer s.mu.Unlock()
	holds, now := make(map[string]Holds, len(apis)), time.Now()
	for _, api := range apis {
		holds[api] = Holds{Resting: s.apis[api] != nil && now.Before(s.apis[api].restUntil), Partitions: map[call.Partition]Hold{}}
	}
	for account, w := range s.partitions {
		switch of, asked := holds[account.API]; {
		case asked && now.Before(w.heldUntil):
			of.Partitions[account.Partition] = Hold{call.ReasonRetryAfter, w.heldUntil}
		case asked && now.Before(w.restUntil):
			of.Partitions[account.Partition] = Hold{call.ReasonUnanswered, w.restUntil}
		}
	}
	return holds
}
