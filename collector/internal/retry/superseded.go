package retry

import (
	"bytes"
	"context"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	// supersedeLimit bounds the search, which is best effort.
	supersedeLimit = 3 * time.Second
	// afterNewer is how long a write waits for a newer one to the same URL that leaves in the same batch.
	afterNewer = 2 * time.Second
)

// dropSuperseded ends the writes that would undo a newer successful one, and returns the rest.
func (b *batch) dropSuperseded(ctx context.Context, due []*candidate) []*candidate {
	var urls []string
	since := b.now()
	newestDue := map[string]uuid.UUID{}
	for _, c := range due {
		if c.canBeSuperseded() {
			urls, since = append(urls, c.envelope.URL), earlier(since, call.CreatedAt(c.origin.ID))
			if newer(c.origin.ID, newestDue[c.envelope.URL]) {
				newestDue[c.envelope.URL] = c.origin.ID
			}
		}
	}
	if len(urls) == 0 {
		return due
	}
	ctx, cancel := context.WithTimeout(ctx, supersedeLimit)
	defer cancel()
	newestDelivered, err := b.Store.NewestWrites(ctx, b.queue, urls, since)
	if err != nil {
		b.Log.Warn("retrying without a check for newer writes", "api", b.api.Name, "error", err)
	}
	now := b.now()
	return slices.DeleteFunc(due, func(c *candidate) bool {
		switch {
		case !c.canBeSuperseded():
			return false
		case newer(newestDelivered[c.envelope.URL], c.origin.ID):
			b.added = append(b.added, *c.end(call.Failed, call.ReasonSuperseded, now))
			return true
		case newer(newestDue[c.envelope.URL], c.origin.ID):
			b.moved = append(b.moved, c.entry(step{due: now.Add(afterNewer)}))
			return true
		}
		return false
	})
}

// canBeSuperseded is false for a URL with a part redacted, since different resources would look alike.
func (c *candidate) canBeSuperseded() bool {
	redacted := strings.Contains(c.envelope.URL, call.Redacted) || strings.Contains(c.envelope.URL, url.QueryEscape(call.Redacted))
	overruled := c.pending && c.request.AllowDuplicate
	return call.Overwrites(c.origin.Method) && c.envelope.URL != "" && !redacted && !overruled
}

// newer compares UUIDv7s, which begin with their time.
func newer(a, b uuid.UUID) bool { return bytes.Compare(a[:], b[:]) > 0 }
