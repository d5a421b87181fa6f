package chaos_test

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"
)

const (
	shops       = 20
	limitRate   = 20  // calls a second, for each account
	limitedRush = 120 // calls, which with their retries are far more than the limit lets through in a few seconds
	callsAKey   = 4
	bulkCallers = 96 // enough for their promises to share each sync of a spool
)

func shopName(n int) string { return "shop-" + strconv.Itoa(n%shops) }

// token names its shop, and is renewed ten times a second.
func token(shop string) string { return fmt.Sprintf("Bearer %s.%d", shop, time.Now().UnixMilli()/100) }

// run calls every API until ctx ends. A long run makes most of its promises on the cheapest.
func (a *application) run(ctx context.Context, v *vendor) {
	var group sync.WaitGroup
	for agent := range a.lives {
		group.Go(func() { a.mixed(ctx, agent, 120*time.Millisecond) })
		group.Go(func() { a.visitShops(ctx, agent) })
		group.Go(func() { a.keepOrder(ctx, agent) })
	}
	group.Go(func() { a.rush(ctx, v, shopName(0)) })
	for caller := range bulkCallers {
		group.Go(func() { a.fillQuota(ctx, caller) })
	}
	group.Wait()
}

func (a *application) fillQuota(ctx context.Context, agent int) {
	for ctx.Err() == nil {
		if a.promised.Load() < a.quota.Load() {
			op := a.begin(client{api: "bulk", keyed: true}, agent)
			if op.try(); op.told.promised {
				continue
			}
		}
		time.Sleep(200 * time.Millisecond)
	}
}

func (a *application) visitShops(ctx context.Context, agent int) {
	for i := 0; ctx.Err() == nil; i++ {
		a.begin(client{api: "shops", keyed: true, shop: shopName(i)}, agent).try()
		time.Sleep(300 * time.Millisecond)
	}
}

// rush sends a crowd of calls through all agents at once, and another when most have been applied.
func (a *application) rush(ctx context.Context, v *vendor, shop string) {
	for ctx.Err() == nil {
		var crowd sync.WaitGroup
		ops := make([]*operation, limitedRush)
		for i := range ops {
			ops[i] = a.begin(client{api: "limited", keyed: true, shop: shop}, i)
			crowd.Go(func() { ops[i].try() })
		}
		crowd.Wait()
		for owed := limitedRush; owed > limitedRush/10 && ctx.Err() == nil; time.Sleep(200 * time.Millisecond) {
			owed = 0
			for _, op := range ops {
				if op.told.promised && !v.hasApplied(op.serial) {
					owed++
				}
			}
		}
	}
}

// keepOrder makes each call of a key once the last was answered. Every other key moves from agent to agent.
func (a *application) keepOrder(ctx context.Context, agent int) {
	for key := 0; ctx.Err() == nil; key++ {
		var steps []step
		for i := range callsAKey {
			op := a.begin(client{api: "ordered", keyed: true, shop: shopName(key % 5), orderKey: fmt.Sprint(agent, "-", key)}, agent+key%2*i)
			began := time.Now()
			op.try()
			steps = append(steps, step{serial: op.serial, agent: op.agent, promised: op.told.promised, began: began, answered: time.Now()})
			time.Sleep(time.Duration(key%4*100) * time.Millisecond) // some come as the earlier ones are delivered
		}
		a.mu.Lock()
		a.ordered = append(a.ordered, steps)
		a.mu.Unlock()
		time.Sleep(time.Second)
	}
}
