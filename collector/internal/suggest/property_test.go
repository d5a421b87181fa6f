package suggest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

var (
	hosts = []string{
		"a.example.com", "A.Example.com.", "b.example.com", "c.example.com", "x.a.example.com", "api.stripe.com", "files.stripe.com", "one.myshopify.com", "hooks.slack.com",
		"stripe", "null", "_", "under_score.test", "bücher.example.org", "10.0.0.7", "::1", "0:0:0:0:0:0:0:1", "::ffff:10.0.0.7", "2001:db8::7",
	}
	ports     = []string{"80", "443", "443", "8080", "08080", "8443"}
	workloads = []string{"shop", "billing", "ns/${HOME}#:{x}'\\é"}
	segments  = []string{"v1", "v2", "orders", "users", "7", "a%20b", "%24%7BHOME%7D", "x%0Ay:%20%23", "*", "%22", ".."}
	defaults  = []string{
		"{}", "{}", "{retry: {mode: accept_and_queue, order_by: url}}", "{workloads: [shop]}", "{inspect: false}",
		"{transforms: [{plugin: sign}], retry: {refresh_headers: [Authorization]}}", "{endpoints: [{name: all, retry: {mode: fail_and_queue}}]}",
	}
	patterns = []string{
		"https://*.example.com/v2", "*.example.com/v1/orders", "https://a.example.com/v1", "a.example.com:*/*/orders", "http://a.example.com:8080",
		"http://[::1]:8080/users", "https://api.stripe.com/v1/orders", "b.example.com", "10.0.0.7:8443", "https://*.myshopify.com",
	}
	names = []string{"a.example.com", "a.example.com-2", "stripe", "example.com", "host-1-8080", "10.0.0.7", "crm"}
)

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func randomPolicy(r *rand.Rand) (string, *policy.Policy) {
	for {
		text := "bypass: [" + pick(r, []string{"", "", "c.example.com"}) + "]\ndefaults: " + pick(r, defaults) + "\napis:\n"
		for range r.IntN(5) {
			text += fmt.Sprintf("  - {name: %s, match: [%q]%s}\n", pick(r, names), pick(r, patterns),
				pick(r, []string{"", "", ", workloads: [shop]", ", workloads: [billing]", ", inspect: false", ", inspect: auto"}))
		}
		if p, err := policy.Parse("policy.yaml", []byte(text), nil); err == nil {
			return text, p
		}
	}
}

func randomRoute(r *rand.Rand) model.Route {
	route := model.Route{Queue: model.Queue{API: "recorded", Workload: pick(r, workloads)}, Method: http.MethodConnect, Calls: 1 + r.Int64N(50), Answered: 30}
	scheme := pick(r, []string{"http", "https", "tcp"})
	route.URL = scheme + "://" + net.JoinHostPort(pick(r, hosts), pick(r, ports))
	if scheme != "tcp" {
		path := ""
		for range r.IntN(4) {
			path += "/" + pick(r, segments)
		}
		route.Method, route.URL, route.Endpoint = pick(r, []string{"GET", "POST", "ODD#"}), route.URL+path, strings.ReplaceAll(path, "/7", "/{id}")
	}
	return route
}

// judge goes by the policy's own matching, as an agent does, and not by the code under test.
func judge(p *policy.Policy, route model.Route) string {
	u, _ := url.Parse(route.URL)
	p = p.ForWorkload(route.Workload)
	api := p.MatchHost(u.Hostname(), u.Port())
	switch {
	case p.Bypassed(u.Hostname(), u.Port()):
		return "(bypassed)"
	case u.Scheme == "tcp" && api == nil && p.InspectsPlain(u.Hostname(), u.Port()):
		return "(opened)"
	case u.Scheme == "http", u.Scheme == "https" && p.Inspects(u.Hostname(), u.Port()):
		api = p.Match(u)
	}
	if api == nil {
		return ""
	}
	return api.Name
}

func originOf(route model.Route) (scheme, address string) {
	u, _ := url.Parse(route.URL)
	address, _ = policy.PatternFor("", u.Hostname(), u.Port())
	return u.Scheme, address
}

func TestPastedSuggestionsProtectExactlyTheirTraffic(t *testing.T) {
	var protected, leftOut int
	for seed := range uint64(400) {
		r := rand.New(rand.NewPCG(seed, 16))
		text, before := randomPolicy(r)
		var survey model.Survey
		for range 1 + r.IntN(25) {
			survey.Routes = append(survey.Routes, randomRoute(r))
		}
		result := New(before, survey).Write(nil)
		document := result.Document("A heading.")
		_, err := policy.Parse("alone.yaml", []byte(document), nil)
		require.NoError(t, err, "seed %d\n%s", seed, document)
		_, entries, _ := strings.Cut(document, "\napis:\n")
		story := fmt.Sprintf("seed %d\n%s%s\n%q", seed, text, entries, result.Notes)
		after, err := policy.Parse("pasted.yaml", []byte(text+entries), nil)
		require.NoError(t, err, story)

		for _, api := range after.APIs[len(before.APIs):] {
			require.Equal(t, policy.Manual, api.At("all").Retry.Mode, story)
			require.Empty(t, api.Transforms, story)
		}
		var drawnFrom []model.Route
		for _, route := range survey.Routes {
			if judge(before, route) != "" {
				continue
			}
			if drawnFrom = append(drawnFrom, route); judge(after, route) != "" {
				protected++
				continue
			}
			leftOut++
			u, _ := url.Parse(route.URL)
			whole, _ := policy.PatternFor(u.Scheme, u.Hostname(), u.Port())
			require.Contains(t, strings.Join(result.Notes, "\n"), strings.TrimSuffix(whole, "/*")+", since", "%s is not protected\n%s", route.URL, story)
		}
		others := slices.Clone(survey.Routes)
		for range 150 {
			others = append(others, randomRoute(r))
		}
		for _, route := range others {
			was, now := judge(before, route), judge(after, route)
			scheme, address := originOf(route)
			switch {
			case was == now:
			case was != "":
				// A tunnel shows no path, so on a shared host it is anyone's.
				require.True(t, scheme == "tcp" && now != "", "%s of %s went from %s to %s\n%s", route.URL, route.Workload, was, now, story)
			default:
				require.True(t, slices.ContainsFunc(drawnFrom, func(seen model.Route) bool {
					seenScheme, seenAddress := originOf(seen)
					return seenAddress == address && (seenScheme == scheme || seenScheme == "tcp" || scheme == "tcp")
				}), "%s was never called\n%s", route.URL, story)
			}
		}
	}
	t.Logf("%d routes were protected, and %d left out with a note", protected, leftOut)
	require.Greater(t, protected, 50*leftOut)
}
