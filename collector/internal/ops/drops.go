package ops

import (
	"sync"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
)

// dropNews is how long a loss of records is warned of. An agent's count never falls, and a warning that never ends is ignored.
const dropNews = time.Hour

// dropWatch remembers when each agent's count of dropped records was first seen to be what it is.
type dropWatch struct {
	mu   sync.Mutex
	seen map[dropCount]time.Time
}

type dropCount struct {
	workload, agent string
	records         uint64
}

// survey takes the agents in the order of their workloads.
func (w *dropWatch) survey(agents []fleet.AgentInfo, now time.Time) (reporting int, dropping []wire.Dropping) {
	w.mu.Lock()
	defer w.mu.Unlock()
	earlier := w.seen
	w.seen, dropping = map[dropCount]time.Time{}, []wire.Dropping{}
	for _, a := range agents {
		if !a.Silent {
			reporting++
		}
		if a.DroppedRecords == 0 {
			continue
		}
		count := dropCount{a.Workload, a.ID, a.DroppedRecords}
		first, known := earlier[count]
		if !known {
			first = now
		}
		if w.seen[count] = first; now.Sub(first) >= dropNews {
			continue
		}
		if n := len(dropping); n == 0 || dropping[n-1].Workload != a.Workload {
			dropping = append(dropping, wire.Dropping{Workload: a.Workload})
		}
		dropping[len(dropping)-1].Records += a.DroppedRecords
	}
	return reporting, dropping
}
