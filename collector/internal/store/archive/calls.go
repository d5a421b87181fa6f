package archive

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

// Calls returns the calls with these ids, newest first if there are no more than 2,000.
// Of two workloads' calls with one id, the first received comes first.
func (a *Archive) Calls(ctx context.Context, ids []uuid.UUID, withBodies bool) ([]model.Call, error) {
	among := store.CallsOf{
		Records: store.SelectRecords + " WHERE attempt = 0 AND " + store.AmongIDs + " LIMIT 1 BY id, workload", Among: store.AmongIDs, Bodies: withBodies, Fields: true,
	}
	query := `SELECT id, api, owner, workload, method, url, status, state, retry_count, next_retry_at, outcome, reason, trace_id,
			duration_ms, created_at, updated_at, duplicate_of, parent_id, partition, request_body, response_body, endpoint, labels, fields, first_byte_ms
		FROM (` + among.SQL() + `) ORDER BY created_at DESC, id DESC, received_at`
	calls, err := store.QueryByIDs(ctx, a.db, query, ids, func(row driver.Rows, c *model.Call) error {
		var status uint16
		var retries uint32
		err := row.Scan(&c.ID, &c.API, &c.Owner, &c.Workload, &c.Method, &c.URL, &status, (*string)(&c.State), &retries,
			&c.NextRetryAt, (*string)(&c.Outcome), (*string)(&c.Reason), &c.TraceID, &c.DurationMS, &c.CreatedAt, &c.UpdatedAt,
			&c.DuplicateOf, &c.ParentID, (*string)(&c.Partition), &c.RequestBody, &c.ResponseBody, &c.Endpoint, &c.Labels, &c.Fields, &c.FirstByteMS)
		c.Status, c.RetryCount = int(status), int(retries)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read calls: %w", err)
	}
	return calls, nil
}

// Attempts returns a call's attempts, oldest first. Payloads are its headers and bodies.
func (a *Archive) Attempts(ctx context.Context, key model.Key, withPayloads bool) ([]model.Attempt, error) {
	payloads := "'', '', '', ''"
	if withPayloads {
		payloads = "request_headers, request_body, response_headers, response_body"
	}
	query := `SELECT attempt, started_at, duration_us / 1000, workload, agent, method, status, outcome, cause, error, request_id,
			request_type, toInt64(request_size), request_truncated, response_type, toInt64(response_size), response_truncated, ` + payloads + `,
			field_lines, nullIf(first_byte_us, 0) / 1000
		FROM (SELECT *, field_lines, first_byte_us FROM records
			WHERE created_at = fromUnixTimestamp64Milli({created:Int64}) AND id = {id:UUID} AND workload = {workload:String}
			ORDER BY evidence DESC LIMIT 1 BY order_id)
		WHERE evidence != 1 ORDER BY attempt, started_at`
	rows, err := a.db.Query(ctx, query, clickhouse.Named("created", call.CreatedAt(key.ID).UnixMilli()),
		clickhouse.Named("id", key.ID.String()), clickhouse.Named("workload", key.Workload))
	attempts, err := store.Collect(rows, err, func(row driver.Rows, t *model.Attempt) error {
		var number uint32
		var status uint16
		var method, requestHeaders, request, responseHeaders, response string
		err := row.Scan(&number, &t.StartedAt, &t.DurationMS, &t.Workload, &t.Agent, &method, &status,
			(*string)(&t.Outcome), (*string)(&t.Cause), &t.Error, &t.RequestID,
			&t.Request.ContentType, &t.Request.Size, &t.Request.Truncated,
			&t.Response.ContentType, &t.Response.Size, &t.Response.Truncated,
			&requestHeaders, &request, &responseHeaders, &response, (*string)(&t.Fields), &t.FirstByteMS)
		t.Number, t.Status, t.Kind = int(number), int(status), attemptKind(number, method)
		t.Request.Headers, t.Request.Body = []byte(requestHeaders), []byte(request)
		t.Response.Headers, t.Response.Body = []byte(responseHeaders), []byte(response)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read attempts: %w", err)
	}
	return attempts, nil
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
