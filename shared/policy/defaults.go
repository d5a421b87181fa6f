package policy

import (
	"reflect"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

const day = 24 * time.Hour

// Events lists every alert event.
var Events = []Event{
	RetriesPaused, RetriesResumed, BreakerOpened, BreakerClosed, PartitionsOpened, MaxedOut, Undelivered, Unmatched, Unauthorized, BacklogOld, OpenTimeBreach, SLOBurn, SLOBreach, RetentionShortened,
	PluginFault, CertificateRefused, PolicyRejected, StoreDown, AgentFault, KeyMissing, FaultCleared,
}

// choices holds the values that each enumerated type may take.
var choices = map[reflect.Type][]string{
	reflect.TypeFor[Preset]():       words(Presets()...),
	reflect.TypeFor[BreakerMode]():  words(Enforce, Observe, Disabled),
	reflect.TypeFor[RetryMode]():    words(Manual, FailAndQueue, AcceptAndQueue),
	reflect.TypeFor[Collapse]():     words(CollapseIdentical, CollapseKeyed, CollapseNone),
	reflect.TypeFor[Bodies]():       words(BodiesAll, BodiesFailures, BodiesNone),
	reflect.TypeFor[Phase]():        words(PhaseRequest, PhaseResponse),
	reflect.TypeFor[AlertType]():    words(Webhook, Slack, Email, Alertmanager),
	reflect.TypeFor[Event]():        words(Events...),
	reflect.TypeFor[call.Outcome](): words(call.Delivered, call.Transient, call.Unknown, call.Unauthorized, call.Permanent),
}

func words[T ~string](values ...T) []string {
	out := make([]string, len(values))
	for i, v := range values {
		out[i] = string(v)
	}
	return out
}

// Defaults returns the settings of an API for which the file says nothing.
func Defaults() API {
	return API{
		Workloads: []string{"*"},
		Inspect:   InspectAuto,
		Limit:     Limit{Wait: time.Second},
		Breaker: Breaker{
			Mode: Enforce, FailureThreshold: 5, FailureRate: 0.5, Window: time.Minute, MinCalls: 20,
			Cooldown: 5 * time.Minute, HalfOpenTrialCalls: 1, AbandonedAfter: 10 * time.Second,
			MaxRetryAfter: time.Second, MaxOpenPercent: 2,
		},
		Retry: Retry{
			Mode: Manual, Methods: []string{"POST", "PUT", "PATCH", "DELETE"}, MaxRetries: 25, MaxAge: 3 * day,
			Backoff: Backoff{Initial: 10 * time.Second, Factor: 2, Max: time.Hour, Jitter: 0.2},
			Timeout: time.Minute, Idempotency: Idempotency{TTL: day}, MaxBody: 1 << 20,
			CollapseWindow: 10 * time.Minute, Supersede: true,
		},
		Health: Health{Interval: time.Minute, Timeout: 5 * time.Second, UnhealthyAfter: 3, HealthyAfter: 2},
		Record: Record{Bodies: BodiesAll, MaxBody: 64 << 10, Seal: true},
	}
}

func defaultTransform() Transform {
	return Transform{Phase: PhaseRequest, Timeout: 5 * time.Second, MaxBody: 4 << 20}
}

func defaultRetention() Retention {
	return Retention{Calls: 30 * day, Rollups: 400 * day, Events: 400 * day, Audit: 400 * day}
}

// unlistedFrom keeps of the defaults only what is safe to apply to a host that
// nobody chose: no credentials, bodies, retries or probes.
func unlistedFrom(defaults API) API {
	api := defaults
	api.Owner, api.Inspect = "", InspectNever
	api.TLS = TLS{CAFile: defaults.TLS.CAFile}
	api.Breaker.Mode = Observe
	api.PartitionBy, api.Limit, api.Retry = nil, Defaults().Limit, Defaults().Retry
	api.Health.Interval, api.Health.URL, api.Health.Path = 0, "", ""
	api.Record.Bodies, api.Record.Seal, api.Record.Extract = BodiesNone, false, nil
	api.Transforms, api.SLO = nil, SLO{}
	return api
}

// file is the top level of a policy file.
type file struct {
	Version   int       `json:"version" min:"1" max:"1" doc:"The version of this format."`
	Include   []string  `json:"include" is:"include" doc:"Teams' files, as paths or patterns relative to this file."`
	Teams     []Team    `json:"teams" doc:"The workloads of the teams that have files."`
	Defaults  API       `json:"defaults" doc:"What every API inherits, key by key. A list replaces, and [] clears."`
	Unlisted  API       `json:"unlisted" doc:"The settings of hosts that no API matches. Their breaker only observes, unless its mode is set here."`
	Bypass    []string  `json:"bypass" is:"host" doc:"Hosts passed through with no record or breaker: host, host:port, *.example.com or a range of addresses. It outranks apis."`
	APIs      []API     `json:"apis" doc:"The APIs to protect."`
	Alerts    []Alert   `json:"alerts" doc:"Who is told of what."`
	Retention Retention `json:"retention" doc:"How long history is kept. Each needs a unit, and is at least 1d."`
}

// misplaced holds the keys of an API that would do nothing in these two places.
var misplaced = map[string]string{
	"defaults.preset":                   ownKey,
	"unlisted.preset":                   ownKey,
	"defaults.name":                     ownKey,
	"defaults.title":                    ownKey,
	"defaults.match":                    ownKey,
	"defaults.endpoints":                ownKey,
	"unlisted.endpoints":                listedKey,
	"unlisted.record.extract":           listedKey,
	"unlisted.name":                     ownKey,
	"unlisted.title":                    ownKey,
	"unlisted.match":                    ownKey,
	"unlisted.owner":                    listedKey,
	"unlisted.breaker.max_open_percent": listedKey,
	"unlisted.breaker.rationale":        listedKey,
	"unlisted.workloads":                listedKey,
	"unlisted.inspect":                  listedKey,
	"unlisted.tls":                      listedKey,
	"unlisted.partition_by":             listedKey,
	"unlisted.limit":                    listedKey,
	"unlisted.retry":                    listedKey,
	"unlisted.slo":                      listedKey,
	"unlisted.health":                   listedKey,
	"unlisted.transforms":               listedKey,
	"unlisted.record.bodies":            listedKey,
	"unlisted.record.max_body":          listedKey,
	"unlisted.record.seal":              listedKey,
}

// whyMisplaced is empty for a key that belongs where it is.
func whyMisplaced(key string) string {
	if parent, name, _ := strings.Cut(key, "].retry."); ofWholeAPI[name] != "" && strings.Contains(parent, ".endpoints[") {
		return "is set for a whole API, because " + ofWholeAPI[name] + "; move it to the API's retry"
	}
	return misplaced[key]
}

const (
	ownKey    = `belongs to one API; move it to an entry of "apis"`
	listedKey = `does not apply to unlisted hosts; list the host under "apis" and set it there`
)
