package ingest

import (
	"errors"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// maxName is room for a host name and a port.
const maxName = 300

// maxEndpoint is room for 128 characters.
const maxEndpoint = 128 * utf8.UTFMax

// endOfTime is within the range of every ClickHouse date type.
var endOfTime = time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC)

// sorted is a batch, checked, stamped and parted by where each record goes.
type sorted struct {
	attempts  []model.Row
	others    map[call.Kind][]model.Row
	successes map[string]time.Time
	rejected  int64
	why       error // of the last rejection
}

func sortRecords(records []call.Record, workload, agent string, p *policy.Policy) sorted {
	out := sorted{attempts: make([]model.Row, 0, len(records)), others: map[call.Kind][]model.Row{}, successes: map[string]time.Time{}}
	for i := range records {
		row := model.Row{Record: records[i], Workload: workload, Agent: agent}
		if err := check(&row.Record); err != nil {
			out.rejected, out.why = out.rejected+1, err
			continue
		}
		if row.Kind == call.KindProbe || row.Kind == call.KindTransition {
			out.others[row.Kind] = append(out.others[row.Kind], row)
			continue
		}
		if api := p.API(row.API); api != nil && !row.Unlisted {
			row.Owner = api.Owner
			// An open tunnel shows only that the port answers.
			if row.Outcome == call.Delivered && row.Kind != call.KindTunnel && row.Start.After(out.successes[row.API]) {
				out.successes[row.API] = row.Start
			}
		}
		out.attempts = append(out.attempts, row)
	}
	return out
}

// check refuses a record that cannot be stored, and mends what can be mended.
func check(r *call.Record) error {
	created := call.CreatedAt(r.ID)
	if r.ID.Version() != 7 || !created.Before(endOfTime) {
		return errors.New("the id is not a UUIDv7 of this century")
	}
	if r.Start.Unix() <= 0 || !r.Start.Before(endOfTime) {
		r.Start = created
	}
	if r.API == "" || len(r.API) > maxName || strings.Contains(r.API, " ") {
		return errors.New("the API's name is missing, too long or has a space")
	}
	r.Labels, r.Fields = r.Labels.Mended(), r.Fields.Mended()
	if len(r.Endpoint) > maxEndpoint || !utf8.ValidString(r.Endpoint) {
		r.Endpoint = ""
	}
	switch r.Kind {
	case call.KindProbe, call.KindTransition:
		return nil
	case call.KindLive, call.KindTunnel:
		r.ErrandID, r.Declined = uuid.Nil, false
		if r.DuplicateOf.Version() != 7 || !call.CreatedAt(r.DuplicateOf).Before(endOfTime) || r.DuplicateOf == r.ID {
			r.DuplicateOf = uuid.Nil
		}
		if !r.OrderKey.IsZero() && (r.Place <= 0 || r.Place > call.MaxPlace) {
			r.Place = call.PlaceAt(created)
		}
		if r.Promised && len(r.Sealed) == 0 {
			r.Promised, r.Reason = false, call.ReasonNotSealed
		}
	case call.KindRetry:
		r.Promised, r.DuplicateOf = false, uuid.Nil
		if r.Outcome != call.Delivered {
			r.Sealed = nil
		}
	default:
		return errors.New("not an Outrigger record")
	}
	if !r.Declined && !slices.Contains(call.Outcomes, r.Outcome) {
		return errors.New("unknown outcome")
	}
	return nil
}
