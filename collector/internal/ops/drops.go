package ops

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
)

// dropNews is how long a loss of records is warned of. An agent's count never falls, and a warning that never ends is ignored.
const dropNews = time.Hour

// dropWatch remembers each agent's count of dropped records. The loss outlives the agent, and so does the warning.
type dropWatch struct {
	mu   sync.Mutex
	seen map[dropper]drops
}

type dropper struct{ workload, agent string }

type drops struct {
	records         uint64
	grewAt, heardAt time.Time
}

func (w *dropWatch) survey(agents []fleet.AgentInfo, now time.Time) (reporting int, dropping []wire.Dropping) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.seen == nil {
		w.seen = map[dropper]drops{}
	}
	for _, a := range agents {
		if !a.Silent {
			reporting++
		}
		if who := (dropper{a.Workload, a.ID}); a.DroppedRecords > 0 {
			grewAt := w.seen[who].grewAt
			if w.seen[who].records != a.DroppedRecords {
				grewAt = now
			}
			w.seen[who] = drops{a.DroppedRecords, grewAt, now}
		}
	}
	byWorkload := map[string]uint64{}
	for who, d := range w.seen {
		if now.Sub(d.heardAt) >= dropNews {
			delete(w.seen, who)
		} else if now.Sub(d.grewAt) < dropNews {
			byWorkload[who.workload] += d.records
		}
	}
	dropping = []wire.Dropping{}
	for _, workload := range slices.Sorted(maps.Keys(byWorkload)) {
		dropping = append(dropping, wire.Dropping{Workload: workload, Records: byWorkload[workload]})
	}
	return reporting, dropping
}
