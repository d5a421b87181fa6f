package store

import (
	"encoding/hex"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

// Scoped writes the conditions that keep a query within a scope. Each is "true" for the nil scope.
type Scoped struct {
	Scope *model.Scope
	Name  string // sets the parameters of a query's second scope apart
}

// Args are the parameters that the conditions use.
func (s Scoped) Args() []any {
	if s.Scope == nil {
		return nil
	}
	return []any{s.arg("owners", s.Scope.Owners), s.arg("apis", s.Scope.APIs), s.arg("foreign", s.Scope.Foreign)}
}

func (s Scoped) arg(list string, values []string) any {
	var text strings.Builder
	for _, value := range values {
		text.WriteString("," + hex.EncodeToString([]byte(value)))
	}
	return clickhouse.Named("scope_"+s.Name+list, text.String())
}

func (s Scoped) list(name string) string {
	return "arrayMap(x -> unhex(x), arrayPopFront(splitByChar(',', {scope_" + s.Name + name + ":String})))"
}

func (s Scoped) unless(condition string) string {
	if s.Scope == nil {
		return "true"
	}
	return "(" + condition + ")"
}

// HasRecord is Scope.HasCall for a row of records.
func (s Scoped) HasRecord() string {
	return s.unless("has(" + s.list("owners") + ", toString(owner)) AND NOT " + s.foreign())
}

// HasCall is HasRecord for a live attempt, whose call may since have moved to another API. among narrows call_states.
func (s Scoped) HasCall(among string) string {
	return s.unless(s.HasRecord() + " AND id NOT IN (SELECT id FROM call_states FINAL WHERE " + among + " AND " + s.foreign() + ")")
}

// NotForeign holds unless the column api names an API that is listed for another owner.
func (s Scoped) NotForeign() string { return s.unless("NOT " + s.foreign()) }

func (s Scoped) foreign() string { return "has(" + s.list("foreign") + ", toString(api))" }

// HasAPI is Scope.HasAPI for the column api.
func (s Scoped) HasAPI() string { return s.unless("has(" + s.list("apis") + ", toString(api))") }

// Covers is Scope.Covers for the column owners.
func (s Scoped) Covers() string {
	return s.unless("notEmpty(owners) AND hasAll(" + s.list("owners") + ", owners)")
}
