package impact

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

func inspection(s shift) []effect {
	switch {
	case s.after.Tunnelled && !s.before.Tunnelled:
		return []effect{{Inspection, true, "would be tunnelled unopened, so no call is recorded or retried"}}
	case s.before.Tunnelled && !s.after.Tunnelled:
		return []effect{{Inspection, false, "would have their HTTPS opened"}}
	case s.refused && insists(s.after.API) && !insists(s.before.API):
		return []effect{{Inspection, true, "were tunnelled, and would fail if their client still refuses the agent's certificate"}}
	}
	return nil
}

func insists(api *policy.API) bool {
	return api.Inspect == policy.InspectAlways || slices.ContainsFunc(api.Transforms, func(t policy.Transform) bool { return !t.Optional })
}

// modeOf is the retry mode that such a call gets in fact.
func modeOf(t model.Treatment, method string) policy.RetryMode {
	if api := t.API; api != nil && !t.Tunnelled && api.Record.Seal && api.Retry.MaxRetries > 0 && slices.Contains(api.Retry.Methods, method) {
		return api.Retry.Mode
	}
	return policy.Manual
}

func queueing(s shift) []effect {
	switch before, after := modeOf(s.before, s.method), modeOf(s.after, s.method); {
	case before == after:
		return nil
	case after == policy.Manual:
		return []effect{{Queueing, true, "would no longer be queued when they fail"}}
	case after == policy.AcceptAndQueue:
		return []effect{{Queueing, false, "would be answered 202 when they fail, and sent again later: the application takes them for done"}}
	default:
		return []effect{{Queueing, false, "would be sent again by Outrigger when they fail, though the application sees the failure"}}
	}
}

func safeguards(before, after *policy.API) (all []effect) {
	lose := func(lost bool, kind Kind, format string, args ...any) {
		if lost {
			all = append(all, effect{kind, true, fmt.Sprintf(format, args...)})
		}
	}
	was, now := before.Retry, after.Retry
	lose(before.Breaker.Mode == policy.Enforce && after.Breaker.Mode != policy.Enforce, Breaker, "would no longer fail fast: the breaker's mode becomes %s", after.Breaker.Mode)
	lose(before.Record.Seal && !after.Record.Seal, Sealing, "would leave no copy to retry from")
	lose(was.Idempotency.Header != "" && now.Idempotency.Header != was.Idempotency.Header, Idempotency, "would no longer be safe to repeat by %s", was.Idempotency.Header)
	lose(was.Idempotency.Add && !now.Idempotency.Add && now.Idempotency.Header == was.Idempotency.Header, Idempotency, "would no longer be given an idempotency key")
	lose(now.AllowDuplicates && !was.AllowDuplicates, Idempotency, "could be applied twice, under allow_duplicates")
	lose(len(was.OrderBy) > 0 && len(now.OrderBy) == 0, Order, "would no longer be kept in order")
	for _, t := range before.Transforms {
		kept := slices.ContainsFunc(after.Transforms, func(other policy.Transform) bool { return other.Plugin == t.Plugin && other.Phase == t.Phase })
		lose(!kept, Transforms, "would no longer pass through the plugin %s", t.Plugin)
	}
	return all
}

func redaction(before, after *policy.API) (all []effect) {
	// Some built-in names hide only a value that looks like a code or a key.
	hides := func(api *policy.API, name string) bool {
		return slices.ContainsFunc([]string{"123", "a1b2c3d4e5f6g7h8i9"}, func(value string) bool {
			return redact.HidesSelected(api, policy.Selector("query:"+name), value)
		})
	}
	always := func(api *policy.API, name string) bool {
		return redact.HidesSelected(api, policy.Selector("query:"+name), "plain")
	}
	names := slices.Concat(before.Record.Redact, before.Retry.RefreshHeaders, after.Record.Keep)
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return (!hides(before, name) || hides(after, name)) && (!always(before, name) || always(after, name))
	})
	if len(names) > 0 {
		all = append(all, effect{Redaction, true, fmt.Sprintf("would be recorded with %.400s in clear", strings.Join(names, ", "))})
	}
	if before.Record.RedactPath && !after.Record.RedactPath {
		all = append(all, effect{Redaction, true, "would be recorded with their secret path"})
	}
	// Listing a host starts the recording of its bodies, which is no surprise.
	if before.Name != "" && before.Record.Bodies != policy.BodiesAll && after.Record.Bodies != policy.BodiesNone && after.Record.Bodies != before.Record.Bodies {
		all = append(all, effect{Redaction, true, fmt.Sprintf("would have bodies recorded that are not today: record.bodies becomes %s", after.Record.Bodies)})
	}
	return all
}

// otherSettings names the keys that differ. It gives no values, which may be secrets.
func otherSettings(before, after *policy.API) []effect {
	var keys []string
	a, b := reflect.ValueOf(*before), reflect.ValueOf(*after)
	for i := range a.NumField() {
		key, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("json"), ",")
		if key != "" && !slices.Contains([]string{"name", "title", "match", "workloads"}, key) && !same(a.Field(i), b.Field(i)) {
			keys = append(keys, key)
		}
	}
	if keys == nil {
		return nil
	}
	return []effect{{Settings, false, "would get other settings: " + strings.Join(keys, ", ")}}
}

// same compares as JSON, which leaves out where in its file a value stood.
func same(a, b reflect.Value) bool {
	if a.Kind() == reflect.String {
		return a.String() == b.String()
	}
	left, _ := json.Marshal(a.Interface()) // as the whole policy is encoded
	right, _ := json.Marshal(b.Interface())
	return bytes.Equal(left, right)
}
