package web

import (
	"net/http"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

type auditPage struct {
	listing[wire.AuditEntry]
	Actions []model.AuditAction
}

func (c *Console) audit(r *http.Request) (view, error) {
	list, paging := listingOf[wire.AuditEntry](r)
	page := &auditPage{listing: list, Actions: model.AuditActions}
	v, query := view{"audit", "Audit", page}, list.Query
	filter := model.AuditFilter{Actor: query.Get("actor"), Target: query.Get("target"), API: query.Get("api"), Partition: query.Get("partition"), Action: model.AuditAction(query.Get("action"))}
	var err error
	if filter.Since, filter.Until, err = wire.ParsePeriod(query.Get("since"), query.Get("until"), time.Now().UTC()); err != nil {
		return v, err
	}
	found, err := c.ops.Audit(r.Context(), filter, paging)
	page.fill(r, found)
	return v, err
}

// targetPath is the page of what an audit entry acted on, or empty if it has none.
func targetPath(entry wire.AuditEntry) string {
	switch entry.Action {
	case model.ActionRetry, model.ActionCancel, model.ActionPayloadView:
		if isID(entry.Target) {
			return "/calls/" + entry.Target
		}
	case model.ActionBulkRetry, model.ActionBulkStop:
		if isID(entry.Target) {
			return "/bulk-retries/" + entry.Target
		}
	case model.ActionBulkCancel:
		return "/bulk-cancels/" + entry.Target
	case model.ActionPause, model.ActionResume, model.ActionOverride:
		return apiPath(entry.Target)
	}
	return ""
}

func (c *Console) agents(r *http.Request) (view, error) {
	agents, err := c.ops.Agents(r.Context())
	if err != nil {
		return view{}, err
	}
	return view{"agents", "Agents", agents}, nil
}
