// Package alert tells an API's owners what has changed.
//
// Alerts follow states, not edges. One collector at a time, the holder of a lease
// in Redis, compares what is true of each API with what was last announced, and
// announces the difference. What was announced, and which receivers have it, is
// kept in ClickHouse, so a new leader neither repeats an alert nor drops one.
// A leader that dies between sending and noting it causes a repeat, with the same id.
//
// Faults in Outrigger itself take another way, which needs neither store: see Guard.
package alert

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Alert is what a receiver is told. Its JSON form is the body of a webhook.
type Alert struct {
	ID      uuid.UUID    `json:"id"`
	Event   policy.Event `json:"event"`
	API     string       `json:"api"`
	Owner   string       `json:"owner"`
	Message string       `json:"message"`
	Time    time.Time    `json:"time"`
	URL     string       `json:"url"`
	// Store is set if a store is or was down. Ends is the event that a fault_cleared ends.
	Store fault.Store  `json:"store,omitempty"`
	Ends  policy.Event `json:"ends,omitempty"`
}

func wants(receiver policy.Alert, event policy.Event, owner string) bool {
	// Whoever takes maxed_out wants to hear of every promise that is not being kept.
	broken := event == policy.Undelivered || event == policy.Unmatched
	// And whoever takes breaker_opened, of every breaker that opens.
	opened := event == policy.PartitionsOpened && slices.Contains(receiver.Events, policy.BreakerOpened)
	return (len(receiver.Owners) == 0 || slices.Contains(receiver.Owners, owner)) &&
		(len(receiver.Events) == 0 || slices.Contains(receiver.Events, event) || opened || broken && slices.Contains(receiver.Events, policy.MaxedOut))
}

// fingerprint names a receiver in storage without giving away its URL, which is
// often the secret. Two entries for one destination are one receiver.
func fingerprint(receiver policy.Alert) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", receiver.Type, receiver.URL, receiver.To))
	return string(receiver.Type) + "-" + hex.EncodeToString(sum[:6])
}

// route returns the fingerprints of the receivers that want an event.
func route(p *policy.Policy, event policy.Event, owner string) []string {
	var names []string
	for _, receiver := range p.Alerts {
		if name := fingerprint(receiver); wants(receiver, event, owner) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func findReceiver(p *policy.Policy, name string) (policy.Alert, bool) {
	for _, receiver := range p.Alerts {
		if fingerprint(receiver) == name {
			return receiver, true
		}
	}
	return policy.Alert{}, false
}

// link is the console page on which to act on an event.
func link(console string, event policy.Event, api string) string {
	console = strings.TrimRight(console, "/")
	if event == policy.RetentionShortened {
		return console + "/audit?action=" + string(event)
	}
	if event == policy.SLOBurn || event == policy.SLOBreach {
		return console + "/incidents?" + url.Values{"api": {api}}.Encode()
	}
	states := map[policy.Event]call.State{policy.MaxedOut: call.MaxedOut, policy.Undelivered: call.Failed, policy.Unmatched: call.Retrying}
	if state, ok := states[event]; ok {
		return console + "/calls?" + url.Values{"api": {api}, "state": {string(state)}}.Encode()
	}
	return console + "/apis/" + url.PathEscape(api)
}
