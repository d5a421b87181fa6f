// Package sdktest runs a plugin inside a test, with the config decoding, checks and
// redaction that it would meet under the agent.
package sdktest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"testing"

	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/plugins/sdk"
)

// Step is a configured plugin. Its fields may be changed between calls.
type Step struct {
	CallID    string
	Attempt   int
	TimeoutMs uint32

	server protocol.TransformServer
}

// Result is a request or a response after the step.
type Result struct {
	URL     *url.URL
	Header  http.Header
	Body    string
	Secrets []string // what the plugin asked to have redacted
}

// New configures a plugin from JSON, for an API named "test". It fails the test if
// the plugin rejects the config.
func New(t testing.TB, plugin sdk.Transformer, config string) *Step {
	t.Helper()
	server := sdk.NewServer(plugin)
	if _, err := server.Configure(t.Context(), &protocol.Setup{Api: "test", Config: []byte(config)}); err != nil {
		t.Fatalf("configure the plugin: %v", plain(err))
	}
	return &Step{CallID: "01900000-0000-7000-8000-000000000001", TimeoutMs: 60_000, server: server}
}

// Check returns what `outrigger check` would say of a config.
func Check(plugin sdk.Transformer, config string) error {
	_, err := sdk.NewServer(plugin).Configure(context.Background(), &protocol.Setup{Api: "test", Config: []byte(config), DryRun: true})
	return plain(err)
}

// Request transforms a request with an absolute URL. A refusal is an *sdk.Refusal.
func (s *Step) Request(req *http.Request) (*Result, error) {
	call := s.call(req)
	if req.Body != nil {
		var err error
		if call.Body, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	change, err := s.server.Request(req.Context(), call)
	if err != nil {
		return nil, plain(err)
	}
	return apply(change, call, req.Header, call.Body)
}

// Response transforms the reply to a request.
func (s *Step) Response(req *http.Request, resp sdk.Response) (*Result, error) {
	call := s.call(req)
	call.Reply = &protocol.Reply{Status: uint32(resp.Status), Headers: protocol.FromHTTP(resp.Header), Body: resp.Body}
	change, err := s.server.Response(req.Context(), call)
	if err != nil {
		return nil, plain(err)
	}
	return apply(change, call, resp.Header, resp.Body)
}

func (s *Step) call(req *http.Request) *protocol.Call {
	return &protocol.Call{
		Id: s.CallID, Attempt: uint32(s.Attempt), TimeoutMs: s.TimeoutMs, Method: req.Method,
		Origin: req.URL.Scheme + "://" + req.URL.Host, Target: []byte(protocol.Target(req.URL)), Headers: protocol.FromHTTP(req.Header),
	}
}

func apply(change *protocol.Change, call *protocol.Call, header http.Header, body []byte) (*Result, error) {
	if change.Refusal != "" {
		return nil, &sdk.Refusal{Reason: change.Refusal}
	}
	target := call.Target
	if change.Target != nil {
		target = change.Target
	}
	u, err := url.ParseRequestURI(call.Origin + string(target))
	if err != nil {
		return nil, err
	}
	if change.Body != nil {
		body = change.Body
	}
	result := &Result{URL: u, Header: protocol.ToHTTP(protocol.FromHTTP(header)), Body: string(body)}
	for _, name := range change.RemoveHeaders {
		result.Header.Del(name)
	}
	for _, h := range change.AddHeaders {
		if bytes.ContainsAny(h.Value, "\r\n\x00") || http.CanonicalHeaderKey(h.Name) == "Host" {
			return nil, errors.New("the agent would not accept the header " + h.Name)
		}
		result.Header.Add(h.Name, string(h.Value))
	}
	for _, secret := range change.Secrets {
		result.Secrets = append(result.Secrets, string(secret))
	}
	return result, nil
}

func plain(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(status.Convert(err).Message())
}
