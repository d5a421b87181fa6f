package chaos_test

import (
	"context"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

const (
	// doomWindow is well over the time that an unpromised record takes to reach the spool.
	doomWindow = 2 * time.Second
	sdkTries   = 4
)

// client is a way of making one write.
type client struct {
	api            string
	keyed, retries bool
	shop           string // the account, if the API has them
	orderKey       string
}

var clients = []client{{api: "plain"}, {api: "keyed", keyed: true}, {api: "plain", retries: true}, {api: "sdk", keyed: true, retries: true}}

// application calls through every agent, and notes what it hears of each operation.
type application struct {
	system    *system
	vendorURL string

	mu       sync.Mutex
	heard    map[int]told
	recent   [3][]answerTime // oldest first
	ordered  [][]step        // for each order key
	lives    [3]life
	serial   atomic.Int64
	promised atomic.Int64
	quota    atomic.Int64 // the cheapest API is called while there are fewer promises than this
}

// life counts an agent's deaths. A call holds its lock, so that none slips through to the next agent unawares.
type life struct {
	sync.RWMutex
	deaths int
}

type answerTime struct {
	serial int
	at     time.Time
}

// mixed makes each kind of client's writes in turn, to APIs that have one account.
func (a *application) mixed(ctx context.Context, agent int, pause time.Duration) {
	var group sync.WaitGroup
	for i := agent; ctx.Err() == nil; i++ {
		if op := a.begin(clients[i%len(clients)], agent); op.try() {
			group.Go(op.retry)
		}
		time.Sleep(pause)
	}
	group.Wait()
}

func (a *application) begin(c client, agent int) *operation {
	serial := int(a.serial.Add(1))
	return &operation{application: a, serial: serial, client: c, agent: agent % len(a.lives), url: fmt.Sprintf("%s/%s/%d", a.vendorURL, c.api, serial)}
}

type operation struct {
	*application
	client
	serial, agent int
	url           string
	deaths        int // of its agent, at the first try
	told          told
}

// retry spreads its tries over the time in which the scheduler sends the call too.
func (o *operation) retry() {
	for again := true; again; again = o.try() {
		time.Sleep(time.Duration(o.told.tries*(50+o.serial%7*50)) * time.Millisecond)
		if o.keyed && o.serial%3 == 0 {
			o.agent = (o.agent + 1) % len(o.lives)
		}
	}
}

// try reports whether an SDK would try again. Without a key it does so only after a 503, and
// dies with its agent, as a pod does: anything else could double the write with no agent there at all.
func (o *operation) try() (again bool) {
	life := &o.lives[o.agent]
	life.RLock()
	defer life.RUnlock()
	if o.told.tries == 0 {
		o.deaths = life.deaths
	} else if !o.keyed && o.deaths != life.deaths {
		return false
	}
	headers := []string{"Content-Type", "application/json"}
	if o.keyed {
		headers = append(headers, keyHeader, strconv.Itoa(o.serial))
	}
	if o.shop != "" {
		headers = append(headers, shopHeader, o.shop, "Authorization", token(o.shop))
	}
	if o.orderKey != "" {
		headers = append(headers, orderHeader, o.orderKey)
	} else if o.serial%25 == 0 && o.api != "bulk" {
		headers = append(headers, "Outrigger-Retry", "none")
	}
	resp, err := harness.TrySend(o.system.clients[o.agent], http.MethodPost, o.url, payload(o.serial), headers...)
	o.note(resp, err == nil)
	if err != nil {
		time.Sleep(100 * time.Millisecond)
	}
	return o.retries && o.told.tries < sdkTries && (resp.Status == http.StatusServiceUnavailable || o.keyed && (err != nil || resp.Status >= 500))
}

func (o *operation) note(resp harness.Response, answered bool) {
	t := &o.told
	t.keyed, t.tries = o.keyed, t.tries+1
	if answered {
		t.answered++
	}
	if (resp.Status == http.StatusServiceUnavailable || resp.Status == http.StatusTooManyRequests) && resp.Header.Get("Proxy-Status") != "" {
		t.refused++
	}
	t.sawSuccess = t.sawSuccess || resp.Status == http.StatusOK
	if resp.Header.Get("Outrigger-Retry") == "scheduled" && !t.promised {
		t.promised = true
		o.promised.Add(1)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.heard[o.serial] = *t
	if o.api != "bulk" || !t.promised { // no record of a promise may be lost
		o.recent[o.agent] = append(o.recent[o.agent], answerTime{o.serial, time.Now()})
	}
}

// lose is told of an agent that has been killed, before it starts again.
func (a *application) lose(agent int) {
	a.lives[agent].Lock()
	defer a.lives[agent].Unlock()
	a.lives[agent].deaths++
}

// doom notes the operations that an agent answered just before it was killed.
func (a *application) doom(agent int, killedAt time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, answer := range a.recent[agent] {
		if killedAt.Sub(answer.at).Abs() < doomWindow {
			heard := a.heard[answer.serial]
			heard.doomed = true
			a.heard[answer.serial] = heard
		}
	}
}
