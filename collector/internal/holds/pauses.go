// Package holds keeps what people have decided should wait. ClickHouse is its
// truth, and every collector answers from a copy in memory.
package holds

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/outrigger-io/outrigger/collector/internal/mirror"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Pauses knows the APIs and partitions whose retries a person has paused.
type Pauses struct {
	admin      *admin.Admin
	latest     *mirror.Mirror[map[string]model.Pause]
	partitions *mirror.Mirror[map[string]model.PartitionPauses]
}

// NewPauses returns Pauses that hold everything until they have been read.
func NewPauses(store *admin.Admin, client redis.UniversalClient) *Pauses {
	return &Pauses{
		admin: store, latest: mirror.New("pauses", client, store.LatestPauses),
		partitions: mirror.New("the pauses of partitions", client, store.LatestPartitionPauses),
	}
}

// Run follows what other collectors change, until the context ends.
func (p *Pauses) Run(ctx context.Context, log *slog.Logger) error {
	var group errgroup.Group
	group.Go(func() error { return p.latest.Follow(ctx, log) })
	group.Go(func() error { return p.partitions.Follow(ctx, log) })
	return group.Wait()
}

// Loaded reports whether ClickHouse has been read. Until then Status knows nothing.
func (p *Pauses) Loaded() bool {
	_, loaded := p.latest.Get()
	_, partitionsLoaded := p.partitions.Get()
	return loaded && partitionsLoaded
}

// Status answers from memory. It is zero for an API that is not paused.
func (p *Pauses) Status(api string) model.Pause {
	if latest, _ := p.latest.Get(); latest[api].Paused {
		return latest[api]
	}
	return model.Pause{}
}

// Hold is why the API's retries must wait, or empty if they may go.
func (p *Pauses) Hold(api *policy.API) call.Reason {
	switch {
	case !p.Loaded():
		return call.ReasonBackoff // a restart must not slip retries past a pause
	case p.Status(api.Name).Paused:
		return call.ReasonPaused
	}
	return ""
}

// Pause holds the API's retries until Resume. Once it returns nil the pause is on disk.
func (p *Pauses) Pause(ctx context.Context, api, actor, note string) error {
	return p.set(ctx, model.Pause{API: api, Actor: actor, Note: note, Paused: true})
}

// Resume ends a pause. It does not release retries that anything else holds.
func (p *Pauses) Resume(ctx context.Context, api, actor, note string) error {
	return p.set(ctx, model.Pause{API: api, Actor: actor, Note: note})
}

func (p *Pauses) set(ctx context.Context, next model.Pause) error {
	latest, err := p.latest.Reload(ctx)
	if err != nil || latest[next.API].Paused == next.Paused {
		return err
	}
	next.Seq = latest[next.API].Seq + 1
	if err := p.admin.InsertPause(ctx, next); err != nil {
		return fmt.Errorf("pause or resume %s: %w", next.API, err)
	}
	p.latest.Changed(ctx)
	return nil
}
