// Package inject is the Kubernetes admission webhook that adds the agent to
// pods. It runs apart from the collectors, holds none of their secrets, and
// never refuses a pod: one that cannot have the agent is admitted without it,
// and told why.
package inject

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// Command is `outrigger-collector inject`.
type Command struct {
	Listen      string        `default:":9443" env:"OUTRIGGER_INJECT_LISTEN" help:"Address of the webhook."`
	Cert        string        `required:"" env:"OUTRIGGER_INJECT_CERT" placeholder:"FILE" help:"The webhook's TLS certificate."`
	Key         string        `required:"" env:"OUTRIGGER_INJECT_KEY" placeholder:"FILE" help:"The webhook's TLS key."`
	Sidecar     string        `required:"" env:"OUTRIGGER_INJECT_SIDECAR" placeholder:"FILE" help:"The sidecar's definition, from the Helm chart."`
	CollectorCA string        `required:"" name:"collector-ca" env:"OUTRIGGER_INJECT_COLLECTOR_CA" placeholder:"FILE" help:"The CA that agents verify the collector with."`
	Namespace   string        `required:"" env:"OUTRIGGER_INJECT_NAMESPACE" help:"Outrigger's own namespace, whose pods are left alone."`
	APIServer   string        `name:"api-server" env:"OUTRIGGER_INJECT_API_SERVER,KUBERNETES_SERVICE_HOST" placeholder:"HOST" help:"The API server as pods see it, kept away from the agent."`
	Drain       time.Duration `default:"0s" env:"OUTRIGGER_INJECT_DRAIN" help:"How long to go on serving after SIGTERM, while the Service drops this pod."`
}

// Run serves until SIGINT or SIGTERM.
func (c *Command) Run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	log := slog.New(slog.NewTextHandler(os.Stderr, nil))

	hook, err := c.webhook(log)
	if err != nil {
		return err
	}
	if _, err := c.certificate(nil); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", c.Listen)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /inject", hook)
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	server := &http.Server{
		Handler:      mux,
		TLSConfig:    &tls.Config{GetCertificate: c.certificate, MinVersion: tls.VersionTLS12},
		ReadTimeout:  10 * time.Second,
		WriteTimeout: 10 * time.Second,
		IdleTimeout:  2 * time.Minute,
		ErrorLog:     slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(listener, "", "") }()
	log.Info("injector listening", "address", listener.Addr().String())

	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	time.Sleep(c.Drain)
	ctx, cancel := context.WithTimeout(context.Background(), server.WriteTimeout)
	defer cancel()
	return server.Shutdown(ctx)
}

func (c *Command) webhook(log *slog.Logger) (*webhook, error) {
	t, err := loadTemplate(c.Sidecar)
	if err != nil {
		return nil, fmt.Errorf("read the sidecar's definition: %w", err)
	}
	if c.APIServer != "" {
		t.DirectHosts = append(t.DirectHosts, c.APIServer)
	}
	if addr, err := netip.ParseAddr(c.APIServer); err == nil {
		t.DirectRanges = append(t.DirectRanges, netip.PrefixFrom(addr, addr.BitLen()))
	}
	if _, err := c.collectorCA(); err != nil {
		return nil, err
	}
	return &webhook{log: log, template: t, namespace: c.Namespace, collectorCA: c.collectorCA}, nil
}

// certificate and collectorCA read their files at each use, so a renewed Secret
// needs no restart.
func (c *Command) certificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	if err != nil {
		return nil, fmt.Errorf("load the webhook's certificate: %w", err)
	}
	return &pair, nil
}

func (c *Command) collectorCA() (string, error) {
	text, err := os.ReadFile(c.CollectorCA)
	if err != nil {
		return "", fmt.Errorf("read the collector's CA: %w", err)
	}
	// The result is written on pods, so a key in the same file must stay behind.
	var certificates []byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	if certificates == nil {
		return "", errors.New("read the collector's CA: no PEM certificate in " + c.CollectorCA)
	}
	return string(certificates), nil
}
