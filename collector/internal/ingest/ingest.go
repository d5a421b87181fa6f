// Package ingest takes agents' records over OTLP.
//
// A batch is acknowledged only once it is on disk in ClickHouse, and fails as a
// whole, so the agent keeps it. A record that could never be stored is dropped
// and counted instead, so that it does not block those behind it.
package ingest

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"time"

	"go.opentelemetry.io/otel/metric"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/control"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Options are the service's collaborators.
type Options struct {
	Log    *slog.Logger
	Meter  metric.Meter
	Policy *policy.Source
	// Authenticate returns the workload behind a gRPC call, or a gRPC status.
	Authenticate func(context.Context) (string, error)
	// Receive stores attempts durably, and returns how many it refused. It may reorder them, and must not keep their bytes.
	Receive func(context.Context, []model.Row) (int, error)
}

// Handler takes the records of one kind that are not attempts. It may see them again, and must not keep their bytes.
type Handler func(ctx context.Context, rows []model.Row) error

// Service is the OTLP logs service.
type Service struct {
	Options
	handlers         map[call.Kind]Handler
	successListeners []func(api string, at time.Time)
	queue            chan *job
	stored, rejected metric.Int64Counter
}

// New returns the service. Add its handlers and listeners before serving.
func New(options Options) (*Service, error) {
	s := &Service{Options: options, handlers: map[call.Kind]Handler{}, queue: make(chan *job)}
	var errs [2]error
	s.stored, errs[0] = s.Meter.Int64Counter("outrigger_ingest_records", metric.WithDescription("Attempts stored, repeats included."))
	s.rejected, errs[1] = s.Meter.Int64Counter("outrigger_ingest_rejected", metric.WithDescription("Records dropped as malformed or unasked for."))
	s.rejected.Add(context.Background(), 0) // so that increase() sees the first
	return s, errors.Join(errs[:]...)
}

// Handle routes probes or transitions.
func (s *Service) Handle(kind call.Kind, handler Handler) { s.handlers[kind] = handler }

// OnSuccess adds a listener for the newest delivery to each listed API in a batch. It must not block.
func (s *Service) OnSuccess(listener func(api string, at time.Time)) {
	s.successListeners = append(s.successListeners, listener)
}

// Register serves OTLP logs.
func (s *Service) Register(server grpc.ServiceRegistrar) {
	server.RegisterService(&grpc.ServiceDesc{
		ServiceName: collogspb.LogsService_ServiceDesc.ServiceName,
		Methods: []grpc.MethodDesc{{
			MethodName: "Export",
			Handler: func(_ any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				workload, err := s.Authenticate(ctx)
				if err != nil {
					return nil, err
				}
				var request unparsed
				if err := decode(&request); err != nil {
					return nil, status.Error(codes.InvalidArgument, call.ErrMalformed.Error())
				}
				defer request.Free()
				return s.export(ctx, workload, request.ReadOnlyData())
			},
		}},
	}, nil)
}

func (s *Service) export(ctx context.Context, workload string, request []byte) (*collogspb.ExportLogsServiceResponse, error) {
	records, err := call.DecodeRequest(request)
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	agent := strings.Join(metadata.ValueFromIncomingContext(ctx, control.AgentHeader), "")
	sorted := sortRecords(records, workload, agent[:min(len(agent), maxName)], s.Policy.Current())

	if err := s.commit(ctx, sorted.attempts, len(request)); err != nil {
		return nil, status.Errorf(codes.Unavailable, "store the records: %v", err)
	}
	for kind, rows := range sorted.others {
		handler := s.handlers[kind]
		if handler == nil {
			continue
		}
		// A probe is worth nothing later, so it never holds a batch back.
		if err := handler(ctx, rows); err != nil && kind == call.KindProbe {
			s.Log.Warn("dropped probe results", "error", err)
		} else if err != nil {
			return nil, status.Errorf(codes.Unavailable, "store the %s records: %v", kind, err)
		}
	}
	for api, at := range sorted.successes {
		for _, listener := range s.successListeners {
			listener(api, at)
		}
	}

	response := &collogspb.ExportLogsServiceResponse{}
	if sorted.rejected > 0 {
		s.rejected.Add(ctx, sorted.rejected)
		s.Log.Warn("dropped malformed records", "workload", workload, "count", sorted.rejected, "error", sorted.why)
		response.PartialSuccess = &collogspb.ExportLogsPartialSuccess{RejectedLogRecords: sorted.rejected, ErrorMessage: sorted.why.Error()}
	}
	return response, nil
}
