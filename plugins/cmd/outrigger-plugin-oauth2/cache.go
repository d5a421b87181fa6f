package main

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

const (
	assumedLife = 5 * time.Minute // of a token whose server names none
	// pause spares a token server that is failing, or whose tokens the API rejects.
	pause = time.Second
)

// cache holds one token. It renews it in the background once three quarters of its
// life have passed, and stops using it a little before it expires.
type cache struct {
	fetch func() (token string, expiry time.Time, err error)

	mu              sync.Mutex
	token           string
	renewAt, usable time.Time
	err             error         // of the last fetch
	fetched         time.Time     // when that ended
	fetching        chan struct{} // closed when the fetch under way ends
}

// now has no monotonic reading, which would stand still while the host is suspended.
func now() time.Time { return time.Now().Round(0) }

func (c *cache) get(ctx context.Context) (string, error) {
	c.mu.Lock()
	failing := c.err != nil && time.Since(c.fetched) < pause
	if c.fetching == nil && !failing && !now().Before(c.renewAt) {
		c.fetching = make(chan struct{})
		go c.renew()
	}
	token, live, fetching, err := c.token, now().Before(c.usable), c.fetching, c.err
	c.mu.Unlock()

	switch {
	case live:
		return token, nil
	case fetching == nil:
		return "", err
	}
	select {
	case <-ctx.Done():
		return "", errors.New("get a token: the server has not answered in time")
	case <-fetching:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.token, c.err
}

func (c *cache) renew() {
	token, expiry, err := c.fetch()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err, c.fetched = err, time.Now()
	if err == nil {
		start, life := now(), assumedLife
		if !expiry.IsZero() {
			life = expiry.Sub(start)
		}
		c.token, c.renewAt, c.usable = token, start.Add(life*3/4), start.Add(life-min(life/10, 30*time.Second))
	}
	close(c.fetching)
	c.fetching = nil
}

// forget retires a token that the API has rejected, as soon as the pause allows.
func (c *cache) forget(rejected []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(rejected, c.token) {
		return
	}
	if end := c.fetched.Add(pause).Round(0); end.Before(c.usable) {
		c.usable = end
		if end.Before(c.renewAt) {
			c.renewAt = end
		}
	}
}
