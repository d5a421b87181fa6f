package archive

import (
	"cmp"
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed sql/match_calls.sql
var matchCallsSQL string

// The template only chooses conditions. Users' text travels as parameters.
var matchCalls = template.Must(template.New("").Parse(matchCallsSQL))

var traceID = regexp.MustCompile(`^[0-9a-fA-F]{32}$`)

// exactMatch is the indexed condition for a query that has the form of a call's id or a trace's, and otherwise empty.
func exactMatch(query string) string {
	if id, err := uuid.Parse(query); err == nil && strings.EqualFold(id.String(), query) {
		return fmt.Sprintf("created_at = fromUnixTimestamp64Milli(toInt64(%d)) AND id = toUUID({q:String})", call.CreatedAt(id).UnixMilli())
	}
	if traceID.MatchString(query) {
		return "trace_id = lower({q:String})"
	}
	return ""
}

// searchTerms is what the template sees.
type searchTerms struct {
	model.Search
	Exact           string // takes the place of the search for text
	SelectRecords   string
	LabelConditions string
}

func (searchTerms) period() string {
	var text strings.Builder
	_ = matchCalls.ExecuteTemplate(&text, "period", nil) // it is plain text
	return text.String()
}

// InScope is SQL for the live attempt of a call that may be found.
func (t searchTerms) InScope() string { return callScope(t.Search).HasCall(t.period()) }

func callScope(search model.Search) store.Scoped { return store.Scoped{Scope: search.Scope} }
func bodyScope(search model.Search) store.Scoped {
	return store.Scoped{Scope: search.BodyScope, Name: "body_"}
}

func scopeArgs(search model.Search) []any {
	return append(callScope(search).Args(), bodyScope(search).Args()...)
}

// EndpointOfCall is SQL for a record's endpoint.
func (searchTerms) EndpointOfCall() string { return store.Endpoint }

// from is the search's SQL from FROM on. It ends in a WHERE clause, and may give a call more than once.
func (t searchTerms) from() (_ string, failure error) {
	part := func(name string) string {
		var text strings.Builder
		failure = cmp.Or(failure, matchCalls.ExecuteTemplate(&text, name, t))
		return text.String()
	}
	sql := "FROM records WHERE " + part("plain")
	if len(t.States) > 0 || t.Statuses != nil || t.Reason != "" {
		sql = "FROM (" + store.CallsOf{Records: part("candidates"), Among: part("period")}.SQL() + ") WHERE " + part("standing")
	}
	return sql, failure
}
