// Package protocol is the wire form of a transform, shared by the SDK and the agent.
// Plugin authors in Go need only package sdk.
package protocol

//go:generate buf generate

import (
	"context"
	"net/http"
	"net/url"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
)

// Handshake names this version of the protocol.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "OUTRIGGER_PLUGIN", MagicCookieValue: "transform"}

const (
	// Name is the one plugin that a process dispenses.
	Name = "transform"
	// MaxMessage leaves room for the largest body that a policy can allow, and its headers.
	MaxMessage = 20 << 20
	// Window is fixed, which spares each call the pings that would measure the link.
	Window = 1 << 20
)

// Plugin joins the service to go-plugin. Service is nil on the agent's side.
type Plugin struct {
	plugin.NetRPCUnsupportedPlugin
	Service TransformServer
}

// Connection is what Plugin dispenses.
type Connection struct {
	TransformClient
	Exited <-chan struct{}
}

func (p *Plugin) GRPCServer(_ *plugin.GRPCBroker, s *grpc.Server) error {
	RegisterTransformServer(s, p.Service)
	return nil
}

func (p *Plugin) GRPCClient(ctx context.Context, _ *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return Connection{NewTransformClient(conn), ctx.Done()}, nil
}

// Target is a URL's path and query as they were written. RequestURI would rebuild a
// path that has an unusual character, and could turn a %2F in it into a slash.
func Target(u *url.URL) string {
	path := u.EscapedPath()
	if decoded, err := url.PathUnescape(u.RawPath); err == nil && decoded == u.Path {
		path = u.RawPath
	}
	if path == "" {
		path = "/"
	}
	if u.RawQuery != "" || u.ForceQuery {
		return path + "?" + u.RawQuery
	}
	return path
}

// FromHTTP lists the values of a header.
func FromHTTP(header http.Header) []*Header {
	list := make([]*Header, 0, len(header))
	for name, values := range header {
		for _, value := range values {
			list = append(list, &Header{Name: name, Value: []byte(value)})
		}
	}
	return list
}

// ToHTTP undoes FromHTTP.
func ToHTTP(list []*Header) http.Header {
	header := make(http.Header, len(list))
	for _, h := range list {
		header.Add(h.GetName(), string(h.GetValue()))
	}
	return header
}
