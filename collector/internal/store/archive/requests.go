package archive

import (
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// Requests returns the live attempts of these calls, with only what describes their requests.
func (a *Archive) Requests(ctx context.Context, ids []uuid.UUID) (map[model.Key]model.Row, error) {
	const query = `SELECT id, workload, method, url, partition, order_key, request_headers, request_type, request_body, request_truncated, sealed, named_endpoint, label_lines
		FROM records PREWHERE attempt = 0 AND ` + store.AmongIDs
	rows, err := store.QueryByIDs(ctx, a.db, query, ids, func(row driver.Rows, r *model.Row) error {
		var headers, body, sealed string
		err := row.Scan(&r.ID, &r.Workload, &r.Method, &r.URL, (*string)(&r.Partition), (*uuid.UUID)(&r.OrderKey),
			&headers, &r.Request.ContentType, &body, &r.Request.Truncated, &sealed, &r.Endpoint, (*string)(&r.Labels))
		r.Request.Headers, r.Request.Body, r.Sealed = []byte(headers), []byte(body), []byte(sealed)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read requests: %w", err)
	}
	requests := make(map[model.Key]model.Row, len(rows))
	for _, row := range rows {
		requests[model.Key{ID: row.ID, Workload: row.Workload}] = row
	}
	return requests, nil
}
