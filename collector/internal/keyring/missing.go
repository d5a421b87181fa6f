package keyring

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/outrigger-io/outrigger/collector/internal/loop"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// missingFor outlasts two of the longest waits between tries at a call that does not open.
const missingFor = 11 * time.Minute

// finding is a call that a ring did not open. It says nothing of any other ring.
type finding struct {
	ring *seal.Ring
	text string
}

// Check reports whether the ring opens a waiting call. If not, it notes that for Missing.
func (k *Keyring) Check(id uuid.UUID, envelope []byte, owner string) bool {
	ring := k.Current()
	_, err := ring.For(owner).Open(id, envelope)
	if err != nil && len(envelope) > 0 {
		k.found.Store(&finding{ring, fmt.Sprintf("call %s of %s: %v", id, owner, err)})
	}
	return err == nil
}

// Missing describes a waiting call that some collector lately failed to open with this ring, or is empty.
func (k *Keyring) Missing() string {
	if f := k.missing.Load(); f != nil && f.ring == k.Current() {
		return f.text
	}
	return ""
}

// ShareMissing passes findings between collectors, since only the one that sends a call tries to open it.
func (k *Keyring) ShareMissing(ctx context.Context, log *slog.Logger, store redis.UniversalClient) error {
	logs := rate.Sometimes{Interval: time.Minute}
	return loop.Every(ctx, log, "look for missing keys", time.Second, func(ctx context.Context) error {
		if f := k.found.Swap(nil); f != nil {
			if err := store.Set(ctx, missingKey(f.ring), f.text, missingFor).Err(); err != nil {
				return err
			}
		}
		ring := k.Current()
		text, err := store.Get(ctx, missingKey(ring)).Result()
		if err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		k.missing.Store(&finding{ring, text})
		if text != "" {
			logs.Do(func() { log.Error("waiting calls do not open; put their key back in the key ring", "example", text) })
		}
		return nil
	})
}

func missingKey(ring *seal.Ring) string {
	digest := sha256.New()
	for _, key := range ring.For("").Keys {
		digest.Write(append([]byte(key.ID), key.Secret...))
	}
	return fmt.Sprintf("outrigger:v1:keyring:missing:%x", digest.Sum(nil)[:8])
}
