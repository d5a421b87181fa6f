package upstream

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"time"
)

const (
	maxHeaderBytes = 1 << 20
	idleTimeout    = 30 * time.Second
	// continueWait is short because the application's own wait for 100 Continue is already running.
	continueWait = 250 * time.Millisecond
)

// client has a transport for each protocol that an application may speak, so
// that a call is never moved to a newer one than it was made in.
type client struct {
	http1, http2, h2c *http.Transport
	via               *url.URL
}

func newClient(d *dialer, config *tls.Config, via *url.URL) *client {
	transport := func(enable ...func(*http.Protocols, bool)) *http.Transport {
		t := &http.Transport{
			Protocols:              new(http.Protocols),
			TLSClientConfig:        config.Clone(),
			TLSHandshakeTimeout:    handshakeTimeout,
			DisableCompression:     true,
			MaxIdleConns:           1024,
			MaxIdleConnsPerHost:    1024,
			IdleConnTimeout:        idleTimeout,
			ExpectContinueTimeout:  continueWait,
			MaxResponseHeaderBytes: maxHeaderBytes,
			DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				if s := sendOf(ctx); via == nil && s.resolved.IsValid() {
					address = s.resolved.String()
				}
				return d.DialContext(ctx, network, address)
			},
			// The transport asks before every try, which makes this the place to refuse a resend.
			Proxy: func(request *http.Request) (*url.URL, error) {
				if sendOf(request.Context()).spent() {
					return nil, errNoResend
				}
				return via, nil
			},
		}
		t.TLSClientConfig.ClientSessionCache = tls.NewLRUClientSessionCache(0)
		for _, set := range enable {
			set(t.Protocols, true)
		}
		return t
	}
	return &client{
		http1: transport((*http.Protocols).SetHTTP1),
		http2: transport((*http.Protocols).SetHTTP1, (*http.Protocols).SetHTTP2),
		h2c:   transport((*http.Protocols).SetUnencryptedHTTP2),
		via:   via,
	}
}

func (c *client) transport(request *http.Request) *http.Transport {
	switch {
	case request.ProtoMajor != 2:
		return c.http1
	case request.URL.Scheme == "https":
		return c.http2
	case c.via == nil:
		return c.h2c
	default:
		return c.http1
	}
}

func (c *client) closeIdle() {
	c.http1.CloseIdleConnections()
	c.http2.CloseIdleConnections()
	c.h2c.CloseIdleConnections()
}
