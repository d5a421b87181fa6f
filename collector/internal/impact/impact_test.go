package impact

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func compare(t *testing.T, texts ...string) Comparison {
	var both []*policy.Policy
	for _, text := range texts {
		p, err := policy.Parse("policy.yaml", []byte("apis:\n- "+text), nil)
		require.NoError(t, err)
		both = append(both, p)
	}
	return Compare(both[0], both[1])
}

// brief marks a loss with !, and leaves out the list of other settings.
func brief(changes []Change) (lines []string) {
	for _, c := range changes {
		if c.Kind != Settings {
			lines = append(lines, fmt.Sprintf("%s%s %s>%s %d", map[bool]string{true: "!"}[c.Loss], c.Kind, c.From, c.To, c.Calls))
		}
	}
	return lines
}

var crm = model.Queue{API: "crm", Workload: "shop"}

func TestTraffic(t *testing.T) {
	routes := []model.Route{
		{Queue: crm, Method: "POST", URL: "https://crm.test/v1/leads", Calls: 5},
		{Queue: crm, Method: "GET", URL: "https://crm.test/v2/leads", Calls: 2},
		{Queue: model.Queue{API: "new.test", Workload: "shop"}, Method: "CONNECT", URL: "tcp://new.test:443", Calls: 1},
	}
	const entry, queued = "{name: crm, match: crm.test, ", "retry: {mode: fail_and_queue}"
	for _, c := range []struct {
		before, after string
		want          []string
	}{
		{entry + queued + "}", "\n\n  " + entry + queued + "}", nil},
		{entry + "}", "{name: crm, match: crm.test/v2}", []string{"!unprotected crm> 5"}},
		{entry + "}", entry + "workloads: [billing]}", []string{"!unprotected crm> 7"}},
		{entry + "}", entry + "}\nbypass: [crm.test]", []string{"!unprotected crm> 7"}},
		{entry + "}", "{name: sales, match: crm.test}", []string{"moved crm>sales 7"}},
		{entry + queued + "}", entry + queued + "}\n- {name: v1, match: crm.test/v1}", []string{"!queueing crm>v1 5", "moved crm>v1 5"}},
		{entry + queued + "}", entry + queued + ", inspect: false}", []string{"!inspection crm>crm 7", "!queueing crm>crm 5"}},
		{entry + queued + "}", entry + queued + ", endpoints: [{name: a, path: /v1/leads, retry: {mode: manual}}]}", []string{"!queueing crm>crm 5"}},
		{entry + "}", entry + "}\n- {name: n, match: new.test, " + queued + "}", []string{"listed >n 1", "queueing >n 1"}},
		{entry + "record: {redact: [dob]}}", entry + "}", []string{"!redaction crm>crm 7"}},
		{entry + "record: {redact: [password, date_of_birth]}}", entry + "record: {redact: [dateOfBirth]}}", nil},
		{entry + "}", entry + "record: {keep: [session_id]}}", []string{"!redaction crm>crm 7"}},
		{entry + "record: {bodies: none}}", entry + "}", []string{"!redaction crm>crm 7"}},
		{entry + "}", entry + "breaker: {mode: observe}}", []string{"!breaker crm>crm 7"}},
		{entry + "retry: {idempotency: {header: K}}}", entry + "}", []string{"!idempotency crm>crm 7"}},
		{entry + "transforms: [{plugin: sign}]}", entry + "}", []string{"!transforms crm>crm 7"}},
		{entry + "}\n- {name: idle, match: idle.test}", entry + "}", []string{"unprotected idle> 0"}},
	} {
		require.Equal(t, c.want, brief(compare(t, c.before, c.after).Traffic(routes)), c.after)
	}
}

func TestASecretPathIsJudgedByItsPatterns(t *testing.T) {
	const hook, hidden = "match: crm.test/T0P, record: {redact_path: true}}", "https://crm.test/[REDACTED]"
	for after, want := range map[string][]string{
		"{name: crm, " + hook:  nil,
		"{name: hook, " + hook: {"moved crm>hook 1"},
		"{name: crm, match: crm.test, record: {redact_path: true}}": nil,
		"{name: crm, match: crm.test/T*}":                           {"!unknown crm> 1"},
	} {
		c := compare(t, "{name: crm, "+hook, after)
		require.Equal(t, want, brief(c.Traffic([]model.Route{{Queue: crm, Method: "POST", URL: hidden, Calls: 1}})), after)
		require.Equal(t, want, brief(c.Waiting([]model.Waiting{{Queue: crm, URL: hidden, OwedSince: time.Now(), Weight: 1}}, time.Now())), after)
	}
}

func TestWaiting(t *testing.T) {
	now := time.Now()
	calls := []model.Waiting{
		{Queue: crm, URL: "https://crm.test/v1/a", OwedSince: now.Add(-2 * time.Hour), Weight: 3},
		{Queue: crm, URL: "https://crm.test/v2/a", OwedSince: now, Weight: 1},
	}
	for after, want := range map[string][]string{
		"{name: crm, match: crm.test/v2}":                               {"!stranded crm> 3"},
		"{name: sales, match: crm.test}":                                {"moved crm>sales 4"},
		"{name: crm, match: crm.test, workloads: [x]}":                  {"!stranded crm> 4"},
		"{name: crm, match: crm.test, workloads: [x], retry: {via: x}}": nil,
		"{name: crm, match: crm.test, retry: {max_age: 1h}}":            {"!expired crm>crm 3"},
	} {
		require.Equal(t, want, brief(compare(t, "{name: crm, match: crm.test}", after).Waiting(calls, now)), after)
	}
}
