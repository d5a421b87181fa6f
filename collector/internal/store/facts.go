package store

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Key names a call. The workload is part of it, so that one workload cannot
// touch another's call by repeating its id.
type Key struct {
	ID       uuid.UUID
	Workload string
}

// FactKind says what a fact records.
type FactKind string

const (
	FactOrigin   FactKind = "origin"   // the live attempt failed; if Automatic, this is the promise
	FactRequest  FactKind = "request"  // a person asked for a send, which opens a new round
	FactClaim    FactKind = "claim"    // a collector may order one attempt
	FactResult   FactKind = "result"   // the claimed attempt was made
	FactRelease  FactKind = "release"  // the claimed attempt was not made, and will not be
	FactLapse    FactKind = "lapse"    // the claim ran out with no word from its agent
	FactCancel   FactKind = "cancel"   // a person ended the round
	FactEnd      FactKind = "end"      // the rules ended the round
	FactWithdraw FactKind = "withdraw" // a person took a request back; that voids it unless it was sent
)

// Fact is one thing that happened to a call that needs recovery.
type Fact struct {
	Key
	Kind  FactKind
	At    time.Time // by a collector's clock
	Round uint32    // request, claim, cancel, end: how many times a person has asked
	// Ref is the claim of a claim, result, release or lapse, and the audit entry of a
	// request, withdrawal or cancel. On an end it is the lapsed claim whose result would void it.
	Ref     uuid.UUID
	Attempt uint32    // claim
	API     string    // origin
	Method  string    // origin
	Size    uint64    // origin: of the request's body
	Sender  string    // claim: the workload that gets the order
	Until   time.Time // claim: its expiry. Origin, result, release: Retry-After. Request: when it is due; zero is first in the queue

	Outcome     call.Outcome // origin, result
	Cause       call.Cause   // origin, result, release
	Status      uint16       // origin, result
	Credentials string       // result
	State       call.State   // origin, end
	Reason      call.Reason  // origin, end

	Automatic      bool // origin, request: retries follow by themselves. Claim: no person asked for it
	Keyed          bool // origin
	AllowDuplicate bool // request
}

// AppendFacts stores facts durably.
func (s *Store) AppendFacts(ctx context.Context, facts []Fact) error {
	err := s.insert(ctx, "INSERT INTO facts", len(facts), func(batch driver.Batch, i int) error {
		f := &facts[i]
		return batch.Append(call.CreatedAt(f.ID), f.ID, f.Workload, string(f.Kind), f.At, f.Round, f.Ref, f.Attempt,
			f.API, f.Method, f.Sender, f.Until, string(f.Outcome), string(f.Cause), f.Status, f.Credentials,
			string(f.State), string(f.Reason), f.Automatic, f.Keyed, f.AllowDuplicate, f.Size)
	})
	if err != nil {
		return fmt.Errorf("insert facts: %w", err)
	}
	return nil
}

// Facts returns every fact of the calls with these ids, including all whose
// insert has been acknowledged.
func (s *Store) Facts(ctx context.Context, ids []uuid.UUID) (map[Key][]Fact, error) {
	const query = `SELECT id, workload, kind, at, round, ref, attempt, api, method, sender, until, outcome, cause, status,
		credentials, state, reason, automatic, keyed, allow_duplicate, size FROM facts WHERE ` + amongIDs + `
		SETTINGS select_sequential_consistency = 1`
	facts, err := queryByIDs(ctx, s, query, ids, func(row driver.Rows, f *Fact) error {
		return row.Scan(&f.ID, &f.Workload, (*string)(&f.Kind), &f.At, &f.Round, &f.Ref, &f.Attempt, &f.API, &f.Method,
			&f.Sender, &f.Until, (*string)(&f.Outcome), (*string)(&f.Cause), &f.Status, &f.Credentials,
			(*string)(&f.State), (*string)(&f.Reason), &f.Automatic, &f.Keyed, &f.AllowDuplicate, &f.Size)
	})
	if err != nil {
		return nil, fmt.Errorf("read facts: %w", err)
	}
	byCall := make(map[Key][]Fact, len(ids))
	for _, fact := range facts {
		byCall[fact.Key] = append(byCall[fact.Key], fact)
	}
	return byCall, nil
}

// amongIDs picks calls by the primary key. The list travels as a string, which
// ClickHouse splits far faster than it parses an array literal.
const amongIDs = `(created_at, id) IN (
	SELECT UUIDv7ToDateTime(wanted, 'UTC'), wanted FROM (SELECT toUUID(arrayJoin(splitByChar(',', {ids:String}))) AS wanted))`

// idsAQuery keeps a query under the server's default max_query_size.
const idsAQuery = 2000

// queryByIDs runs a query that filters by amongIDs, in as many parts as it takes.
func queryByIDs[T any](ctx context.Context, s *Store, query string, ids []uuid.UUID, scan func(driver.Rows, *T) error) ([]T, error) {
	var all []T
	seen := make(map[uuid.UUID]bool, len(ids))
	var part []string
	for i, id := range ids {
		if !seen[id] {
			seen[id] = true
			part = append(part, id.String())
		}
		if len(part) == idsAQuery || i == len(ids)-1 && len(part) > 0 {
			rows, err := s.conn.Query(ctx, query, clickhouse.Named("ids", strings.Join(part, ",")))
			found, err := collect(rows, err, scan)
			if err != nil {
				return nil, err
			}
			all, part = append(all, found...), part[:0]
		}
	}
	return all, nil
}
