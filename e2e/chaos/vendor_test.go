package chaos_test

import (
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"path"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// entry is what the vendor knows of one call.
type entry struct {
	hits    int // requests read to their end
	applied int // times that the write took effect
	vague   int // answers that do not say whether it did

	firstHit, appliedAt int // by the vendor's count of all requests; 0 is never
	firstToken          string
	foreignToken        bool
}

// vendor is flaky in every way that matters, and keeps its own ledger by the serial number in the path.
type vendor struct {
	seed     uint64
	down     atomic.Bool
	deadShop atomic.Pointer[string]
	applied  atomic.Int64

	mu          sync.Mutex
	ledger      map[int]entry
	requests    int
	renewed     int                    // retries with a newer token than their call's
	limitedHits map[string][]time.Time // by account
}

func newVendor(seed uint64) *vendor {
	return &vendor{seed: seed, ledger: map[int]entry{}, limitedHits: map[string][]time.Time{}}
}

func (v *vendor) hasApplied(serial int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ledger[serial].applied > 0
}

func (v *vendor) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serial, err := strconv.Atoi(path.Base(r.URL.Path))
	if err != nil { // a health probe
		if v.down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return
	}
	if body, err := io.ReadAll(r.Body); err != nil || string(body) != payload(serial) {
		panic(http.ErrAbortHandler) // leaves no line in the ledger, so a mangled call shows as lost
	}
	status := v.enter(serial, r)
	if status == 0 {
		panic(http.ErrAbortHandler)
	}
	w.WriteHeader(status)
}

// enter returns the status to answer with, or 0 to hang up.
func (v *vendor) enter(serial int, r *http.Request) (status int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	e := v.ledger[serial]
	defer func() { v.ledger[serial] = e }()
	v.requests++
	if e.hits++; e.hits == 1 {
		e.firstHit = v.requests
	}
	accountDown := v.noteAccount(&e, r)
	dice := rand.New(rand.NewPCG(v.seed, uint64(serial)<<16|uint64(e.hits)))
	busy, busyAtFirst, rarity := 0.1, 0.85, 1.0
	if strings.HasPrefix(r.URL.Path, "/bulk/") { // nearly all its calls cost one promise and one retry
		busy, busyAtFirst, rarity = 0.005, 1, 100
	}
	if e.hits == 1 {
		busy = busyAtFirst
	}
	if v.down.Load() || accountDown || dice.Float64() < busy {
		return http.StatusServiceUnavailable
	}
	luck := dice.Float64() * rarity
	if luck < 0.06 {
		e.vague++
	}
	if luck < 0.02 {
		return http.StatusInternalServerError
	}
	if e.applied == 0 {
		e.applied, e.appliedAt = 1, v.requests
		v.applied.Add(1)
	} else if r.Header.Get(keyHeader) == "" {
		e.applied++
	}
	switch {
	case luck < 0.04:
		return http.StatusInternalServerError
	case luck < 0.06:
		return 0
	}
	return http.StatusOK
}

func (v *vendor) noteAccount(e *entry, r *http.Request) (down bool) {
	shop, authorization := r.Header.Get(shopHeader), r.Header.Get("Authorization")
	if shop == "" {
		return false
	}
	if e.firstToken = cmp.Or(e.firstToken, authorization); e.firstToken != authorization {
		v.renewed++
	}
	e.foreignToken = e.foreignToken || !strings.HasPrefix(authorization, "Bearer "+shop+".")
	if strings.HasPrefix(r.URL.Path, "/limited/") {
		v.limitedHits[shop] = append(v.limitedHits[shop], time.Now())
	}
	dead := v.deadShop.Load()
	return dead != nil && *dead == shop
}

func payload(serial int) string { return `{"order":` + strconv.Itoa(serial) + `,"amount":1999}` }
