package alert

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// routeFault returns the receivers of a fault or of its end. One that concerns no API has no
// owner, so if every receiver names its owners, it goes to all those of the main file rather than to nobody.
func routeFault(p *policy.Policy, a Alert) (receivers []policy.Alert) {
	event := cmp.Or(a.Ends, a.Event)
	toAll := a.API == "" && len(route(p, event, a.Owner)) == 0
	for _, receiver := range p.Alerts {
		if toAll && !receiver.OfTeam {
			receiver.Owners = nil
		}
		// An Alertmanager must hear of the end of what it was told, whatever its events.
		wanted := wants(receiver, event, a.Owner) && (receiver.Type == policy.Alertmanager || wants(receiver, a.Event, a.Owner))
		if wanted && !slices.ContainsFunc(receivers, func(r policy.Alert) bool { return fingerprint(r) == fingerprint(receiver) }) {
			receivers = append(receivers, receiver)
		}
	}
	return receivers
}

func faultLink(console string, f fault.Fault) string {
	console = strings.TrimRight(console, "/")
	switch {
	case f.API != "":
		return console + "/apis/" + url.PathEscape(f.API)
	case len(f.Workloads) > 0:
		return console + "/agents"
	}
	return console + "/"
}

// headline is a message without its particulars.
func headline(message string) string {
	heading, _, _ := strings.Cut(message, " – ")
	return heading
}
