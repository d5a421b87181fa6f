// Package api is the REST face of ops. It reads requests and writes answers,
// and decides nothing. The OpenAPI document is made from the same declarations.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/ops"
	"github.com/outrigger-io/outrigger/shared/version"
)

// Limit: a REST request's body.
const maxBodyBytes = 64 << 10

// huma takes its error type from a global, so that even its own refusals are wire.Problems.
func init() { huma.NewError = newProblem }

// New returns the handler of everything under /api/.
func New(service *ops.Service, authenticator *auth.Authenticator) http.Handler {
	config := huma.DefaultConfig("Outrigger", version.Version)
	config.OpenAPIPath = "/api/openapi"
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil // its docs page loads from a CDN
	config.RejectUnknownQueryParameters = true                            // a mistyped filter must not match everything
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}

	mux := http.NewServeMux()
	r := routes{api: humago.New(mux, config), ops: service}
	r.calls()
	r.bulkActions()
	r.undelivered()
	r.incidents()
	r.usage()
	r.apis()
	r.partitions()
	r.statistics()
	r.access()
	r.restores()
	r.erasures()
	r.policies()

	return auth.Protect(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		id, err := authenticator.Identify(req)
		if err != nil {
			writeProblem(w, ops.Problem(err))
			return
		}
		if _, pattern := mux.Handler(req); pattern == "" {
			refuseRoute(w, req, mux)
			return
		}
		// Bodies are only ever JSON, and `curl -d` labels them a form.
		req.Header.Set("Content-Type", "application/json")
		mux.ServeHTTP(w, req.WithContext(auth.With(req.Context(), id)))
	}))
}

type routes struct {
	api huma.API
	ops *ops.Service
}

type response[T any] struct{ Body T }

// route declares one operation. spec is a method and a path below wire.Prefix.
func route[In, Out any](r routes, spec, id, summary string, handle func(context.Context, *In) (Out, error)) {
	method, path, _ := strings.Cut(spec, " ")
	operation := huma.Operation{
		Method: method, Path: wire.Prefix + path, OperationID: id, Summary: summary,
		Tags: []string{strings.Split(path, "/")[1]}, MaxBodyBytes: maxBodyBytes,
	}
	if id == checkPolicy {
		operation.MaxBodyBytes = maxPolicyBytes
	}
	if strings.HasPrefix(id, "create-") {
		operation.DefaultStatus = http.StatusCreated
	}
	huma.Register(r.api, operation, func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := handle(ctx, in)
		if err != nil {
			return nil, ops.Problem(err)
		}
		return &response[Out]{out}, nil
	})
}

// whole makes a list of one page.
func whole[T any](items []T, err error) (wire.List[T], error) {
	return wire.List[T]{Items: items}, err
}

func newProblem(status int, message string, causes ...error) huma.StatusError {
	for _, cause := range causes {
		var detail *huma.ErrorDetail
		if errors.As(cause, &detail) && (status == http.StatusUnprocessableEntity || status == http.StatusBadRequest) {
			// A location reads "query.limit", "body.note", or just "body".
			return wire.Invalid(detail.Location[strings.IndexByte(detail.Location, '.')+1:], "%s", detail.Message)
		}
	}
	if status >= http.StatusInternalServerError {
		return wire.NewProblem(status, wire.CodeInternal, "%s", message)
	}
	return wire.NewProblem(status, wire.CodeInvalid, "%s", message)
}

// refuseRoute stands in for the mux's own 404 and 405, which are plain text.
func refuseRoute(w http.ResponseWriter, req *http.Request, mux *http.ServeMux) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, URL: req.URL}); pattern != "" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		writeProblem(w, wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "There is no such route; /api/openapi.json lists them."))
		return
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	writeProblem(w, wire.NewProblem(http.StatusMethodNotAllowed, wire.CodeInvalid, "This route takes %s.", strings.Join(allowed, " or ")))
}

func writeProblem(w http.ResponseWriter, p *wire.Problem) {
	if p.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set("Content-Type", p.ContentType(""))
	w.WriteHeader(p.Status)
	_ = json.NewEncoder(w).Encode(p) // the client has gone
}
