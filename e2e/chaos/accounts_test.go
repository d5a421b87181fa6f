package chaos_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// step is one call of an order key, as the application saw it.
type step struct {
	serial, agent   int
	promised        bool
	began, answered time.Time
}

// heldToOrder counts the calls that had to keep behind another.
type heldToOrder struct{ all, acrossAgents int }

// checkOrder requires that no call reached the vendor before the promised calls ahead of it were applied.
func checkOrder(keys [][]step, ledger map[int]entry, h history) (faults []string, judged heldToOrder) {
	for _, steps := range keys {
		for i, later := range steps {
			held, across, arrived := false, false, ledger[later.serial].firstHit
			for _, earlier := range steps[:i] {
				if !earlier.promised || arrived == 0 || !h.ownsOrder(earlier, later) {
					continue
				}
				held, across = true, across || earlier.agent != later.agent
				if applied := ledger[earlier.serial].appliedAt; applied == 0 || applied > arrived {
					faults = append(faults, fmt.Sprintf("call %d: overtook call %d (made at %s through agent %d, and at %s through agent %d)", later.serial,
						earlier.serial, later.began.Format(time.StampMilli), later.agent, earlier.began.Format(time.StampMilli), earlier.agent))
				}
			}
			if held {
				judged.all++
			}
			if across {
				judged.acrossAgents++
			}
		}
	}
	return faults, judged
}

// ownsOrder is false in the manual's one window: Redis was out of reach, and the agent could not know of the earlier call itself.
func (h history) ownsOrder(earlier, later step) bool {
	forgot := slices.ContainsFunc(h.kills, func(k agentKill) bool {
		return k.agent == later.agent && k.at.After(earlier.began) && k.at.Before(later.answered)
	})
	return earlier.agent == later.agent && !forgot || !h.upset(reach, earlier.began, later.answered)
}

// checkRate bounds what each account was sent in any two seconds: the limit and a tenth, and a second's worth for
// a machine that stalls. An agent that has lost Redis adds its share to what the others use, so a fault may add the limit once more.
func checkRate(hits map[string][]time.Time, h history) (faults []string) {
	const window, calm, upset = 2 * time.Second, 3.2 * limitRate, 5.2 * limitRate
	for shop, times := range hits {
		for i, from := range times {
			sent, _ := slices.BinarySearchFunc(times[i:], from.Add(window), time.Time.Compare)
			if sent > upset || sent > calm && !h.upset(timing, from, from.Add(window)) {
				faults = append(faults, fmt.Sprintf("%s: over its limit, with %d calls in %s from %s", shop, sent, window, from.Format(time.StampMilli)))
				break
			}
		}
	}
	return faults
}

func checkTokens(ledger map[int]entry) (faults []string) {
	for serial, truth := range ledger {
		if truth.foreignToken {
			faults = append(faults, fmt.Sprintf("call %d: carried another account's token, or none", serial))
		}
	}
	return faults
}

// visit makes a call straight to the vendor, until it has been applied.
func visit(v *vendor, api string, serial int, shop, authorization string) {
	for !v.hasApplied(serial) {
		request := httptest.NewRequest(http.MethodPost, fmt.Sprintf("/%s/%d", api, serial), strings.NewReader(payload(serial)))
		request.Header = http.Header{shopHeader: {shop}, "Authorization": {authorization}}
		v.enter(serial, request)
	}
}

func TestTheCheckOfOrderCanFail(t *testing.T) {
	now := time.Now()
	judge := func(arrivals []int, laterAgent int, h history) string {
		v := newVendor(1)
		for _, serial := range arrivals {
			visit(v, "ordered", serial, "shop-1", token("shop-1"))
		}
		steps := []step{{1, 0, true, now, now}, {2, laterAgent, true, now.Add(time.Second), now.Add(time.Second)}}
		faults, _ := checkOrder([][]step{steps}, v.ledger, h)
		return fmt.Sprint(faults)
	}
	unreachable := history{spells: []spell{{reach, now, now}}}
	require.Equal(t, "[]", judge([]int{1, 2}, 1, history{}))
	require.Contains(t, judge([]int{2, 1}, 1, history{}), "overtook")
	require.Contains(t, judge([]int{2}, 1, history{}), "overtook")
	require.Contains(t, judge([]int{2, 1}, 1, history{spells: []spell{{timing, now, now}}}), "overtook", "an emptied Redis is no excuse")
	require.Contains(t, judge([]int{2, 1}, 0, unreachable), "overtook", "an agent knows its own keys")
	require.Equal(t, "[]", judge([]int{2, 1}, 1, unreachable))
}

func TestTheCheckOfRateCanFail(t *testing.T) {
	now := time.Now()
	judge := func(rate int, h history) string {
		var times []time.Time
		for i := range 3 * rate {
			times = append(times, now.Add(time.Duration(i)*time.Second/time.Duration(rate)))
		}
		return fmt.Sprint(checkRate(map[string][]time.Time{"shop-1": times}, h))
	}
	unreachable := history{spells: []spell{{reach, now, now.Add(time.Minute)}}}
	require.Equal(t, "[]", judge(limitRate, history{}))
	require.Equal(t, "[]", judge(2*limitRate, unreachable))
	require.Contains(t, judge(2*limitRate, history{}), "over its limit")
	require.Contains(t, judge(3*limitRate, unreachable), "over its limit", "each agent took the whole of it")

	v := newVendor(1)
	for serial := range limitedRush {
		visit(v, "limited", serial, "shop-1", token("shop-1"))
	}
	require.NotEmpty(t, checkRate(v.limitedHits, unreachable), "a rush that nothing limits")
}

func TestTheCheckOfTokensCanFail(t *testing.T) {
	for authorization, faults := range map[string]int{token("shop-1"): 0, token("shop-11"): 1, "": 1} {
		v := newVendor(1)
		visit(v, "shops", 1, "shop-1", authorization)
		require.Len(t, checkTokens(v.ledger), faults, authorization)
	}
}
