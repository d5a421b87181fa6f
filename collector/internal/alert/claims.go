package alert

import (
	"context"
	_ "embed"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/fault"
)

const (
	claimsKey = "outrigger:v1:alert:faults"
	// claimLife is how long after a collector's death another announces its faults anew.
	claimLife    = 15 * time.Second
	claimTimeout = time.Second
)

//go:embed claims.lua
var claimsSource string

var claimsScript = redis.NewScript(claimsSource)

// claims picks, of the collectors that see one fault, the one that announces it.
type claims struct {
	redis  redis.UniversalClient
	holder string
	theirs map[fault.Subject]bool // as Redis last said
}

func newClaims(rdb redis.UniversalClient) *claims {
	return &claims{redis: rdb, holder: uuid.NewString()}
}

// take claims or renews the subjects, gives up all others, and returns those that are this collector's.
// Without Redis that is all which no other is known to have: a repeat is better than silence.
func (c *claims) take(ctx context.Context, subjects []fault.Subject) map[fault.Subject]bool {
	if len(subjects) == 0 && c.theirs == nil {
		return nil
	}
	args := []any{c.holder, claimLife.Milliseconds()}
	for _, s := range subjects {
		args = append(args, fmt.Sprintf("%s %s %s%s", s.Event, s.API, s.Store, s.File))
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	held, err := claimsScript.Run(ctx, c.redis, []string{claimsKey}, args...).Int64Slice()

	ours, theirs := map[fault.Subject]bool{}, map[fault.Subject]bool{}
	for i, s := range subjects {
		theirs[s] = err == nil && held[i] == 0 || err != nil && c.theirs[s]
		ours[s] = !theirs[s]
	}
	if c.theirs = theirs; len(subjects) == 0 {
		c.theirs = nil
	}
	return ours
}
