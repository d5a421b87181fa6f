package store

import (
	"context"
	_ "embed"
	"encoding/base64"
	"fmt"
	"strings"
	"text/template"
	"unicode/utf8"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/read_calls.sql
var readCallsSQL string

var readCalls = template.Must(template.New("").Parse(readCallsSQL))

// Calls returns the calls with these ids, newest first if there are no more than wire.MaxLimit.
// Of two workloads' calls with one id, the first received comes first.
func (s *Store) Calls(ctx context.Context, ids []uuid.UUID, withBodies bool) ([]wire.Call, error) {
	var query strings.Builder
	if err := readCalls.Execute(&query, struct {
		AmongIDs string
		Bodies   bool
	}{amongIDs, withBodies}); err != nil {
		return nil, err
	}
	calls, err := queryByIDs(ctx, s, query.String(), ids, func(row driver.Rows, c *wire.Call) error {
		var status uint16
		var retries uint32
		var request, response string
		err := row.Scan(&c.ID, &c.API, &c.Owner, &c.Workload, &c.Method, &c.URL, &status, (*string)(&c.State), &retries,
			&c.NextRetryAt, (*string)(&c.Outcome), (*string)(&c.Reason), &c.TraceID, &c.DurationMS, &c.CreatedAt, &c.UpdatedAt,
			&request, &response)
		c.Status, c.RetryCount = int(status), int(retries)
		if withBodies {
			c.Bodies = encodeBodies(request, response)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	return calls, nil
}

// Attempts returns a call's attempts, oldest first. Payloads are its headers and bodies.
func (s *Store) Attempts(ctx context.Context, key Key, withPayloads bool) ([]wire.Attempt, error) {
	payloads := "'', '', '', ''"
	if withPayloads {
		payloads = "request_headers, request_body, response_headers, response_body"
	}
	query := `SELECT attempt, started_at, duration_us / 1000, workload, agent, method, status, outcome, cause, error, request_id,
			request_type, toInt64(request_size), request_truncated, response_type, toInt64(response_size), response_truncated, ` + payloads + `
		FROM (SELECT * FROM records
			WHERE created_at = fromUnixTimestamp64Milli({created:Int64}) AND id = {id:UUID} AND workload = {workload:String}
			ORDER BY evidence DESC LIMIT 1 BY order_id)
		WHERE evidence != 1 ORDER BY attempt, started_at`
	rows, err := s.conn.Query(ctx, query, clickhouse.Named("created", call.CreatedAt(key.ID).UnixMilli()),
		clickhouse.Named("id", key.ID.String()), clickhouse.Named("workload", key.Workload))
	attempts, err := collect(rows, err, func(row driver.Rows, a *wire.Attempt) error {
		var number uint32
		var status uint16
		var requestID uuid.UUID
		var method, requestHeaders, request, responseHeaders, response string
		err := row.Scan(&number, &a.StartedAt, &a.DurationMS, &a.Workload, &a.Agent, &method, &status,
			(*string)(&a.Outcome), (*string)(&a.Cause), &a.Error, &requestID,
			&a.Request.ContentType, &a.Request.Size, &a.Request.Truncated,
			&a.Response.ContentType, &a.Response.Size, &a.Response.Truncated,
			&requestHeaders, &request, &responseHeaders, &response)
		a.Number, a.Status, a.Kind = int(number), int(status), attemptKind(number, method)
		if requestID != uuid.Nil {
			a.RequestID = &requestID
		}
		if withPayloads {
			a.Request.Headers, a.Response.Headers = splitHeaders(requestHeaders), splitHeaders(responseHeaders)
			a.Bodies = encodeBodies(request, response)
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	return attempts, nil
}

// Answer is what the attempts that one request asked for made of one call.
type Answer struct {
	CallID, RequestID uuid.UUID
	Delivered         bool
}

// Answers returns an Answer for each request that has led to an attempt at one of these calls.
func (s *Store) Answers(ctx context.Context, ids []uuid.UUID) ([]Answer, error) {
	const query = `SELECT id, request_id, toBool(max(delivered)) FROM (
			SELECT id, request_id, max(outcome = 'delivered') AS delivered FROM records
			WHERE attempt > 0 AND notEmpty(request_id) AND ` + amongIDs + ` GROUP BY id, request_id, order_id HAVING max(evidence) != 1)
		GROUP BY id, request_id`
	answers, err := queryByIDs(ctx, s, query, ids, func(row driver.Rows, a *Answer) error {
		return row.Scan(&a.CallID, &a.RequestID, &a.Delivered)
	})
	if err != nil {
		return nil, fmt.Errorf("read the results of retries: %w", err)
	}
	return answers, nil
}

func attemptKind(number uint32, method string) call.Kind {
	switch {
	case number > 0:
		return call.KindRetry
	case method == "CONNECT":
		return call.KindTunnel
	}
	return call.KindLive
}

func splitHeaders(text string) (headers []wire.Header) {
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ": ")
		headers = append(headers, wire.Header{Name: name, Value: value})
	}
	return headers
}

func encodeBodies(request, response string) (b wire.Bodies) {
	b.RequestBody, b.RequestBodyEncoding = encodeBody(request)
	b.ResponseBody, b.ResponseBodyEncoding = encodeBody(response)
	return b
}

// encodeBody keeps bytes that JSON would replace.
func encodeBody(body string) (text *string, encoding string) {
	if !utf8.ValidString(body) {
		body, encoding = base64.StdEncoding.EncodeToString([]byte(body)), wire.Base64
	}
	return &body, encoding
}
