package uplink

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/net/http/httpguts"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/shared/call"
)

const (
	copyInterval   = time.Second
	copyTimeout    = 10 * time.Second
	copyBatchBytes = 1 << 20
	copyMaxBytes   = 3 << 20 // under the 4 MiB that a gRPC server takes by default
)

// Copier sends records to any OTLP endpoint, from memory and at most once. It
// drops what it cannot send, so a bad endpoint costs the real records nothing.
type Copier struct {
	export  func(context.Context, *collogspb.ExportLogsServiceRequest) error
	close   func() error
	log     *slog.Logger
	full    chan struct{}
	dropped atomic.Uint64
	failing bool

	mu    sync.Mutex
	batch []byte
	count uint64
}

// NewCopier takes an http://, https://, grpc:// or grpcs:// URL. It connects to nothing.
func NewCopier(endpoint string, headerLists []string, log *slog.Logger) (*Copier, error) {
	headers, err := parseHeaders(headerLists)
	if err != nil {
		return nil, err
	}
	c := &Copier{log: log, full: make(chan struct{}, 1)}
	target, err := url.Parse(endpoint)
	switch {
	case err != nil || target.Hostname() == "":
	case target.Scheme == "http" || target.Scheme == "https":
		c.overHTTP(target, headers)
		return c, nil
	case target.Scheme == "grpc":
		return c, c.overGRPC(target.Host, insecure.NewCredentials(), headers)
	case target.Scheme == "grpcs":
		return c, c.overGRPC(target.Host, credentials.NewTLS(&tls.Config{MinVersion: tls.VersionTLS12}), headers)
	}
	return nil, errors.New("--copy-records must be a URL such as http://otel:4318 or grpc://otel:4317 (https and grpcs for TLS)")
}

// parseHeaders reads lists of NAME=VALUE. Its error quotes nothing, since they hold secrets.
func parseHeaders(lists []string) (map[string]string, error) {
	headers := map[string]string{}
	for pair := range strings.FieldsFuncSeq(strings.Join(lists, ","), func(c rune) bool { return c == ',' }) {
		name, value, paired := strings.Cut(strings.TrimSpace(pair), "=")
		if !paired || !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("--copy-headers must be NAME=VALUE pairs, separated by commas")
		}
		headers[name] = value
	}
	return headers, nil
}

func (c *Copier) overGRPC(address string, transport credentials.TransportCredentials, headers map[string]string) error {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(transport), grpc.WithNoProxy())
	if err != nil {
		return fmt.Errorf("--copy-records: %w", err)
	}
	c.close = conn.Close
	c.export = func(ctx context.Context, request *collogspb.ExportLogsServiceRequest) error {
		_, err := collogspb.NewLogsServiceClient(conn).Export(metadata.NewOutgoingContext(ctx, metadata.New(headers)), request)
		return err
	}
	return nil
}

func (c *Copier) overHTTP(target *url.URL, headers map[string]string) {
	if target.Path == "" || target.Path == "/" {
		target.Path = "/v1/logs"
	}
	client := &http.Client{
		Transport:     &http.Transport{}, // without the proxy variables
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.close = func() error { client.CloseIdleConnections(); return nil }
	c.export = func(ctx context.Context, message *collogspb.ExportLogsServiceRequest) error {
		body, err := proto.Marshal(message)
		if err != nil {
			return err
		}
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
		if err != nil {
			return err
		}
		for name, value := range headers {
			request.Header.Set(name, value)
		}
		request.Header.Set("Content-Type", "application/x-protobuf")
		reply, err := client.Do(request)
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		_, _ = io.CopyN(io.Discard, reply.Body, 64<<10) // so that the connection is used again
		if reply.StatusCode >= http.StatusMultipleChoices {
			return fmt.Errorf("the endpoint answered %s", reply.Status)
		}
		return nil
	}
}

// Add queues an encoded record. It never blocks.
func (c *Copier) Add(record []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.count > 0 && len(c.batch)+len(record) > copyMaxBytes {
		c.dropped.Add(1)
		return
	}
	c.batch, c.count = append(c.batch, record...), c.count+1
	if len(c.batch) >= copyBatchBytes {
		select {
		case c.full <- struct{}{}:
		default:
		}
	}
}

// Dropped counts the records that were not copied.
func (c *Copier) Dropped() uint64 { return c.dropped.Load() }

// Run sends batches until ctx ends, and then a last one.
func (c *Copier) Run(ctx context.Context) error {
	ticker := time.NewTicker(copyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-c.full:
		case <-ctx.Done():
			c.flush(context.WithoutCancel(ctx), copyInterval)
			return c.close()
		}
		c.flush(ctx, copyTimeout)
	}
}

func (c *Copier) flush(ctx context.Context, timeout time.Duration) {
	c.mu.Lock()
	batch, count := c.batch, c.count
	c.batch, c.count = nil, 0
	c.mu.Unlock()
	if count == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := c.export(ctx, call.ExportRequest(batch))
	if err != nil {
		c.dropped.Add(count)
		if !c.failing {
			c.log.Warn("records are not reaching --copy-records", "error", err)
		}
	}
	c.failing = err != nil
}
