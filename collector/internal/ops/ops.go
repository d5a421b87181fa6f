// Package ops is everything that a person can see or do. The REST API and the
// console are two faces of it, and it alone authorizes and audits.
//
// Every method acts as the identity in its context (auth.From). An act is
// written to the audit log before it happens, and does not happen if that
// fails. Any error may be given to Problem, for an answer that is fit to show.
package ops

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/google/uuid"
	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/breakers"
	"github.com/outrigger-io/outrigger/collector/internal/bulk"
	"github.com/outrigger-io/outrigger/collector/internal/erase"
	"github.com/outrigger-io/outrigger/collector/internal/fault"
	"github.com/outrigger-io/outrigger/collector/internal/fleet"
	"github.com/outrigger-io/outrigger/collector/internal/health"
	"github.com/outrigger-io/outrigger/collector/internal/holds"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/restore"
	"github.com/outrigger-io/outrigger/collector/internal/retry"
	"github.com/outrigger-io/outrigger/collector/internal/retry/dispatch"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/archive"
	"github.com/outrigger-io/outrigger/collector/internal/store/ledger"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// timeout bounds each read and each act.
// Limit: a read or an action, in REST or the console.
const timeout = 30 * time.Second

// Options are the parts that a Service works through.
type Options struct {
	Log      *slog.Logger
	Policy   *policy.Source
	DB       *store.DB
	Ledger   *ledger.Ledger
	Archive  *archive.Archive
	Admin    *admin.Admin
	Redis    redis.UniversalClient
	Auth     *auth.Authenticator
	Fleet    *fleet.Fleet
	Retry    *retry.Engine
	Breakers *breakers.Breakers
	Health   *health.Monitor
	Faults   *fault.Watcher
	Pauses   *holds.Pauses
	Restores *restore.Watch
	Erase    *erase.Service
	Audit    *audit.Log
	Bulk     *bulk.Service

	Dispatcher *dispatch.Dispatcher // knows what holds each partition
}

// Service is one collector's operations.
type Service struct {
	o Options

	views *lru.Cache[payloadView, time.Time] // when each was last audited
	drops dropWatch
	// creating keeps a double click from making two tokens, or two bulk retries.
	creating sync.Mutex
}

// New returns a Service.
func New(o Options) *Service {
	views, _ := lru.New[payloadView, time.Time](rememberedViews) // fails only for a size of zero
	return &Service{o: o, views: views}
}

// Problem turns any error from this package into what to tell the user.
func Problem(err error) *wire.Problem {
	var problem *wire.Problem
	var exception *clickhouse.Exception
	switch {
	case errors.As(err, &problem):
		return problem
	case errors.Is(err, context.DeadlineExceeded):
		return wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable,
			"ClickHouse is not answering in time. If this was a search, narrow it to one API or a shorter period.")
	case errors.As(err, &exception):
		// Its message can quote stored text, which the user may have no right to.
		return wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable,
			"ClickHouse refused the query with error %d. The collector's log says more.", exception.Code)
	case errors.As(err, new(net.Error)), errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, clickhouse.ErrAcquireConnTimeout), errors.Is(err, context.Canceled):
		return errNoClickHouse
	}
	return wire.NewProblem(http.StatusInternalServerError, wire.CodeInternal, "Something went wrong. The collector's log says more.")
}

var errNoClickHouse = wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable,
	"ClickHouse is not answering. Calls still flow, and agents keep their records until it is back.")

var errNoRedis = wire.NewProblem(http.StatusServiceUnavailable, wire.CodeUnavailable,
	"Redis is not answering, so the agents cannot be told. Nothing was changed.")

// NothingDone reports whether an act that ended with this error is sure to have changed nothing.
func NothingDone(err error) bool {
	return Problem(err).Status < http.StatusInternalServerError || errors.Is(err, errNotAudited) || errors.Is(err, errNoRedis)
}

func authorize(ctx context.Context, needed model.Role) error {
	switch id := auth.From(ctx); {
	case id.Name == "":
		return auth.ErrUnknown
	case id.Role.Allows(needed):
	case id.Highest().Allows(needed):
		return wire.NewProblem(http.StatusForbidden, wire.CodeForbidden, "This needs the role %s over every API, and %s has it only over those of %s.",
			needed, id.Name, strings.Join(id.Teams.Owners(needed), ", "))
	default:
		return wire.NewProblem(http.StatusForbidden, wire.CodeForbidden, "This needs the role %s, and %s has the role %s.", needed, id.Name, id.Highest())
	}
	return nil
}

func run[T any](ctx context.Context, s *Service, query func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result, err := query(ctx)
	s.logFault(err)
	return result, err
}

// logFault logs the errors whose details Problem keeps from the user.
func (s *Service) logFault(err error) {
	if err != nil && !errors.As(err, new(*wire.Problem)) && !errors.Is(err, context.Canceled) {
		s.o.Log.Warn("an operator's request failed", "error", err)
	}
}

func notFound(format string, args ...any) error {
	return wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, format, args...)
}

// paginate reads one page. fetch returns up to limit items from after a cursor,
// which is the id of the last item of the page before.
func paginate[T any](page wire.Page, id func(T) uuid.UUID, fetch func(after uuid.UUID, limit int) ([]T, error)) (wire.List[T], error) {
	list := wire.List[T]{Items: []T{}}
	if page.Limit == 0 {
		page.Limit = wire.DefaultLimit
	}
	if page.Limit < 0 || page.Limit > wire.MaxLimit {
		return list, wire.Invalid("limit", "must be from 1 to %d", wire.MaxLimit)
	}
	after, err := uuid.Parse(page.Cursor)
	if err != nil && page.Cursor != "" {
		return list, wire.Invalid("cursor", "is not the next of an earlier page")
	}
	items, err := fetch(after, page.Limit+1)
	if len(items) > page.Limit {
		items = items[:page.Limit]
		list.Next = id(items[page.Limit-1]).String()
	}
	list.Items = append(list.Items, items...)
	return list, err
}

func timeOrNil(t time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	t = t.UTC()
	return &t
}
