package app

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // OTLP senders may compress
	"google.golang.org/grpc/keepalive"

	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/shared/control"
)

const (
	shutdownLimit = 10 * time.Second
	// flowWindow lets a whole batch of records arrive without waiting for a window update.
	flowWindow = 4 << 20
)

type listeners struct {
	http, grpc net.Listener
}

func (l listeners) close() {
	l.http.Close()
	l.grpc.Close()
}

func (p *parts) listen() (l listeners, err error) {
	if l.http, err = net.Listen("tcp", p.Options.HTTP); err != nil {
		return l, fmt.Errorf("--http: %w", err)
	}
	if l.grpc, err = net.Listen("tcp", p.Options.GRPC); err != nil {
		l.http.Close()
		return l, fmt.Errorf("--grpc: %w", err)
	}
	p.Options.URL = cmp.Or(p.Options.URL, "http://"+l.http.Addr().String())
	if p.Options.TLSCert != "" {
		_, err = p.certificate(nil)
	} else if !l.grpc.Addr().(*net.TCPAddr).IP.IsLoopback() {
		err = errors.New("--grpc is not on loopback, and it carries keys and tokens; give --tls-cert and --tls-key")
	}
	if err != nil {
		l.close()
	}
	return l, err
}

// certificate reads the files at each handshake, so that a renewal needs no restart.
func (p *parts) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(p.Options.TLSCert, p.Options.TLSKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}

func (p *parts) serve(ctx context.Context, l listeners) error {
	p.Mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	p.Mux.HandleFunc("GET /readyz", p.serveReady)
	web := &http.Server{Handler: p.Mux, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute, IdleTimeout: 2 * time.Minute}

	options := []grpc.ServerOption{
		ingest.Codec(), grpc.MaxRecvMsgSize(control.MaxMessageBytes),
		grpc.InitialWindowSize(flowWindow), grpc.InitialConnWindowSize(flowWindow),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: control.KeepaliveInterval, Timeout: control.KeepaliveInterval}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: control.KeepaliveInterval / 2, PermitWithoutStream: true}),
	}
	if p.Options.TLSCert != "" {
		options = append(options, grpc.Creds(credentials.NewTLS(&tls.Config{GetCertificate: p.certificate, MinVersion: tls.VersionTLS12})))
	}
	agents := grpc.NewServer(append(options, p.awaitTeams()...)...)
	control.RegisterControlServer(agents, p.Fleet)
	p.Ingest.Register(agents)

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		if err := web.Serve(l.http); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		if err := agents.Serve(l.grpc); !errors.Is(err, grpc.ErrServerStopped) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		<-ctx.Done()
		limit, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownLimit)
		defer cancel()
		context.AfterFunc(limit, agents.Stop)
		context.AfterFunc(limit, func() { web.Close() })
		p.Fleet.Close()
		agents.GracefulStop()
		_ = web.Shutdown(limit) // past the limit, Close ends the rest
		return nil
	})
	return group.Wait()
}

// serveReady answers 200 while records can be stored. Without Redis, retries wait but nothing is lost.
func (p *parts) serveReady(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	switch {
	case !p.migrated.Load() || p.DB.Ping(ctx) != nil:
		http.Error(w, "ClickHouse is not ready", http.StatusServiceUnavailable)
	case p.Redis.Ping(ctx).Err() != nil:
		fmt.Fprintln(w, "ok, but Redis is down: retries are waiting")
	default:
		fmt.Fprintln(w, "ok")
	}
}
