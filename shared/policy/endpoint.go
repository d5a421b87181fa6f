package policy

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"
)

// maxEndpoints bounds one API's list, which each of its calls is tested against.
// Limit: entries in an API's endpoints.
const maxEndpoints = 500

// Endpoint names the calls that meet all its conditions.
type Endpoint struct {
	Name    string            `json:"name,omitempty" is:"endpoint" doc:"What such a call is shown as. Several entries may share a name."`
	NamedBy Selector          `json:"named_by,omitempty" is:"selector" doc:"In place of name: the header:NAME or query:NAME whose value is the name."`
	Method  string            `json:"method,omitempty" is:"method" doc:"The call's method."`
	Path    string            `json:"path,omitempty" is:"path" doc:"The call's whole path; * is any text."`
	Header  map[string]string `json:"header,omitempty" doc:"Request headers and their values; * is any text."`
	// Retry is nil, or the API's settings with the endpoint's laid over them.
	Retry *Retry `json:"retry,omitempty" doc:"Settings that differ from the API's."`
}

// ofWholeAPI holds the keys of retry that no endpoint may set, with the reason.
var ofWholeAPI = map[string]string{
	"rate":            "its endpoints share one backlog",
	"via":             "its endpoints share one backlog",
	"order_by":        "order is kept across its endpoints",
	"refresh_headers": "its endpoints share their credentials",
}

var endpointName = shaped(`^[^\s\pC]([^\pC]{0,126}[^\s\pC])?$`, "is not a name; use up to 128 printable characters")

// EndpointOf returns the name that the first matching entry gives a request, or "" if there is none.
// A value that named_by selects is passed over if it is not a plain word, or isSecret.
func (a *API) EndpointOf(method string, u *url.URL, header http.Header, isSecret func(*API, Selector, string) bool) string {
	if len(a.Endpoints) == 0 {
		return ""
	}
	path := normalPath(u)
	if path == "" {
		path = "/"
	}
	for i := range a.Endpoints {
		e := &a.Endpoints[i]
		if e.Method != "" && e.Method != method || e.Path != "" && !glob(e.Path, path) || !e.coversHeader(header) {
			continue
		}
		if e.NamedBy == "" {
			return e.Name
		}
		if name := e.selected(u, header); isOperation(name) && !isSecret(a, e.NamedBy, name) {
			return name
		}
	}
	return ""
}

func (e *Endpoint) coversHeader(header http.Header) bool {
	for name, want := range e.Header {
		if !slices.ContainsFunc(header[name], func(got string) bool { return glob(want, got) }) {
			return false
		}
	}
	return true
}

func (e *Endpoint) selected(u *url.URL, header http.Header) string {
	source, name := e.NamedBy.Parts()
	switch {
	case source == FromHeader && len(header[name]) > 0:
		value := header[name][0]
		if n := len(value); n > 2 && value[0] == '"' && value[n-1] == '"' { // as a SOAPAction is
			return value[1 : n-1]
		}
		return value
	case source == FromQuery && u.RawQuery != "":
		return u.Query().Get(name)
	}
	return ""
}

func isOperation(name string) bool {
	for _, c := range []byte(name) {
		if c <= ' ' || c > '~' {
			return false
		}
	}
	return name != "" && len(name) <= 128
}

// At returns the API as it applies to the calls of one endpoint: itself, unless that has its own retry. It may be nil.
func (a *API) At(endpoint string) *API {
	if a == nil || a.variants == nil {
		return a
	}
	if variant := a.variants[endpoint]; variant != nil {
		return variant
	}
	return a.Whole()
}

// Whole undoes At.
func (a *API) Whole() *API {
	if a.whole != nil {
		return a.whole
	}
	return a
}

// RetryRange is the least and the greatest value that a setting has among the API's endpoints.
func (a *API) RetryRange(setting func(*Retry) time.Duration) (least, most time.Duration) {
	least = setting(&a.Whole().Retry)
	most = least
	for _, variant := range a.variants {
		least, most = min(least, setting(&variant.Retry)), max(most, setting(&variant.Retry))
	}
	return least, most
}

func (a *API) retriesByEndpoint() bool {
	return slices.ContainsFunc(a.Endpoints, func(e Endpoint) bool { return e.Retry != nil })
}

// compileEndpoints must come last, since each variant is a copy of the API.
func (a *API) compileEndpoints() {
	if !a.retriesByEndpoint() {
		return
	}
	a.variants = map[string]*API{}
	for _, e := range a.Endpoints {
		if e.Retry != nil {
			variant := *a
			variant.Retry, variant.whole = *e.Retry, a
			a.variants[e.Name] = &variant
		}
	}
}

func (r *reader) checkEndpoints(api *API, parent string) {
	if len(api.Endpoints) > maxEndpoints {
		r.fail(parent+".endpoints", "has %d entries, and the limit is %d; use * in paths, or named_by", len(api.Endpoints), maxEndpoints)
		return
	}
	retries := map[string]int{}
	for i, e := range api.Endpoints {
		key := fmt.Sprintf("%s.endpoints[%d]", parent, i)
		switch source, _ := e.NamedBy.Parts(); {
		case (e.Name == "") == (e.NamedBy == ""):
			r.fail(key, `needs either "name" or "named_by"`)
		case e.NamedBy != "" && source != FromHeader && source != FromQuery:
			r.fail(key+".named_by", "must be header:NAME or query:NAME")
		case e.NamedBy != "" && e.Retry != nil:
			r.fail(key+".retry", `needs an endpoint with a "name"; put an entry for that one operation before this`)
		case e.Retry != nil && retries[e.Name] != 0:
			r.fail(key+".retry", "%q has its retry settings on line %d, and they apply to every entry of that name; keep one", e.Name, retries[e.Name])
		case e.Retry != nil:
			retries[e.Name] = r.lines[key+".retry"]
			r.checkEndpointRetry(api, e.Retry, key+".retry")
		}
		if r.lines[key] != 0 && slices.ContainsFunc(api.Endpoints[:i], e.shadowedBy) {
			r.warn(key, "never matches, because an earlier entry takes all its calls; move it up")
		}
	}
}

func (e Endpoint) shadowedBy(earlier Endpoint) bool {
	return earlier.NamedBy == "" && len(earlier.Header) == 0 && (earlier.Method == "" || earlier.Method == e.Method) &&
		(earlier.Path == "" || glob(earlier.Path, e.Path))
}

func (r *reader) checkEndpointRetry(api *API, retry *Retry, key string) {
	// A preset may have changed these since the endpoint took its copy.
	retry.Rate, retry.Via, retry.OrderBy, retry.RefreshHeaders = api.Retry.Rate, api.Retry.Via, api.Retry.OrderBy, api.Retry.RefreshHeaders
	if retry.Mode == Manual && len(retry.OrderBy) > 0 {
		r.fail(key+".mode", "manual has no queue, which the API's retry.order_by needs to keep calls in order")
	}
	if retry.Idempotency.Add && retry.Idempotency.Header == "" {
		r.fail(key+".idempotency.add", "needs a header to add; set idempotency.header to the one that the API honours, or add: false")
	}
	if retry.Mode != Manual && api.Retry.Mode == Manual && !api.Record.Seal {
		r.warn(key+".mode", "does nothing, since record.seal: false keeps nothing to retry from")
	}
}
