package suggest

import (
	"cmp"
	"iter"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// usage is how one request header was used. Its values are only ever counted.
type usage struct {
	name   string
	calls  int
	values map[string]bool
}

func headersOf(recorded string) iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range strings.Lines(recorded) {
			name, value, ok := strings.Cut(line, ": ")
			if ok && !yield(http.CanonicalHeaderKey(name), strings.TrimSpace(value)) {
				return
			}
		}
	}
}

// mostUsed finds the commonest request header that fits, among the calls that count, and says how many those are.
func (d *draft) mostUsed(counts func(method string) bool, fits func(name string) bool) (best usage, of int) {
	all := map[string]*usage{}
	for _, payload := range d.payloads {
		if !counts(payload.Method) {
			continue
		}
		of++
		for name, value := range maps.Collect(headersOf(payload.RequestHeaders)) {
			if value != "" && !strings.Contains(name, ":") && fits(name) && isWord(name) {
				all[name] = cmp.Or(all[name], &usage{name: name, values: map[string]bool{}})
				all[name].calls++
				all[name].values[value] = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		if u := all[name]; cmp.Or(u.calls-best.calls, len(u.values)-len(best.values)) > 0 {
			best = *u
		}
	}
	return best, of
}

// A plain request id is not among them: it is for tracing, and an API that is sent one twice acts twice.
var otherKeyHeaders = set("Paypal-Request-Id Repeatability-Request-Id")

func (d *draft) writeIdempotency(out, retry *page) {
	isWrite := func(method string) bool { return method == http.MethodPost || call.Overwrites(method) }
	key, writes := d.mostUsed(isWrite, func(name string) bool { return strings.Contains(name, "Idempoten") || otherKeyHeaders[name] })
	switch {
	case key.calls == 0 || d.base.Retry.Idempotency.Header == key.name || !d.isNew && d.base.Retry.Idempotency.Header != "":
	case key.calls > 2 && len(key.values) == 1 && !key.values[call.Redacted]:
		out.remark("%s has one value in all %d writes that carry it, so it cannot tell them apart.", key.name, key.calls)
	default:
		retry.line(1, "idempotency:", "")
		retry.line(2, "header: "+scalar(key.name), "on %d of %d writes read. Keep it only if the API honours it: a retry then repeats a write that may have been applied", key.calls, writes)
		if d.base.Retry.Idempotency.Add {
			retry.line(2, "add: false", "your defaults add another header")
		}
	}
}

var (
	accountWords = set("account tenant org organization organisation shop store merchant workspace company customer realm project team subaccount")
	// With one of these, a header describes an account or a call rather than naming an account.
	describingWords = set("request trace time timestamp date ip agent locale language name version type region country currency plan")
)

func (d *draft) writeAccount(out *page) {
	if len(d.base.PartitionBy) > 0 {
		return
	}
	const effect = "Each account then has its own breaker and backlog"
	if hosts := d.accountHosts(); len(hosts) > 0 || d.family != "" {
		out.line(0, "partition_by: [host]", "%d hosts below one domain look like one account each. %s", max(len(hosts), len(d.patterns)), effect)
		return
	}
	header, calls := d.mostUsed(func(string) bool { return true }, func(name string) bool {
		words := wordsOf(name)
		return slices.ContainsFunc(words, func(w string) bool { return accountWords[strings.TrimSuffix(w, "id")] }) &&
			!slices.ContainsFunc(words, func(w string) bool { return describingWords[w] }) && !slices.Contains(d.base.Retry.RefreshHeaders, name)
	})
	// With a value of its own for each call, no breaker would ever open.
	if len(header.values) > 1 && len(header.values) < header.calls && 2*header.calls >= calls {
		out.line(0, "partition_by: "+list([]string{string(policy.FromHeader) + ":" + header.name}),
			"on %d of %d calls read, with %d values. %s", header.calls, calls, len(header.values), effect)
	}
}

// accountHosts returns the entry's hosts that belong to a family.
func (d *draft) accountHosts() (hosts []string) {
	for o := range familyHosts(d.flows) {
		hosts = append(hosts, o.host)
	}
	return distinct(hosts)
}
