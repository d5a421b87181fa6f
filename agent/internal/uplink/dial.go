package uplink

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"

	"github.com/outrigger-io/outrigger/shared/control"
)

const (
	firstRetry   = 100 * time.Millisecond
	slowestRetry = 2 * time.Second
)

func dial(options Options, agentID string) (*grpc.ClientConn, error) {
	transport, err := transportFor(options.Collectors, options.CAFile)
	if err != nil {
		return nil, err
	}
	login := login{token: options.Token, file: options.TokenFile, agentID: agentID}
	if _, err := login.GetRequestMetadata(context.Background()); err != nil {
		return nil, err
	}
	// Names are resolved at each dial, so a collector may move.
	var state resolver.State
	for _, address := range options.Collectors {
		state.Addresses = append(state.Addresses, resolver.Address{Addr: address, ServerName: address})
	}
	addresses := manual.NewBuilderWithScheme("collector")
	addresses.InitialState(state)
	return grpc.NewClient("collector:///collector",
		grpc.WithResolvers(addresses),
		grpc.WithTransportCredentials(transport),
		grpc.WithPerRPCCredentials(login),
		grpc.WithNoProxy(), // the proxy variables may name this very agent
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: control.KeepaliveInterval, Timeout: control.KeepaliveInterval}),
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: firstRetry, Multiplier: 2, Jitter: 0.3, MaxDelay: slowestRetry},
			MinConnectTimeout: 10 * time.Second,
		}),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(control.MaxMessageBytes)),
	)
}

// transportFor allows clear text only when every collector is on loopback.
func transportFor(collectors []string, caFile string) (credentials.TransportCredentials, error) {
	if len(collectors) == 0 {
		return nil, errors.New("--collector is missing; give the collector's HOST:PORT")
	}
	local := true
	for _, address := range collectors {
		host, port, err := net.SplitHostPort(address)
		if number, _ := strconv.ParseUint(port, 10, 64); err != nil || host == "" || number == 0 || number > 65535 {
			return nil, fmt.Errorf("--collector is %q; want HOST:PORT, such as collector.example.com:4317", address)
		}
		local = local && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
	}
	if local && caFile == "" {
		return insecure.NewCredentials(), nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caFile != "" {
		text, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("--collector-ca: %w", err)
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(text) {
			return nil, fmt.Errorf("--collector-ca: %s holds no PEM certificate", caFile)
		}
	}
	return credentials.NewTLS(config), nil
}

// login adds the agent's token and id to each call.
type login struct {
	token, file, agentID string
}

func (l login) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	token := l.token
	if l.file != "" {
		text, err := os.ReadFile(l.file)
		if err != nil {
			return nil, fmt.Errorf("--token-file: %w", err)
		}
		token = string(text)
	}
	token = strings.TrimSpace(strings.TrimPrefix(token, "\ufeff"))
	if token == "" {
		return nil, errors.New("the agent has no token; give --token or a --token-file that holds one")
	}
	if strings.ContainsFunc(token, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil, errors.New("the agent's token must be one line of printable ASCII")
	}
	return map[string]string{"authorization": "Bearer " + token, control.AgentHeader: l.agentID}, nil
}

// RequireTransportSecurity leaves that decision to transportFor.
func (login) RequireTransportSecurity() bool { return false }
