package store

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"strings"
	"text/template"

	"github.com/outrigger-io/outrigger/collector/internal/model"
)

//go:embed sql/*.sql
var ruleFiles embed.FS

// rules are the SQL that both a view and the collector's own queries need, written once.
var rules = template.Must(template.ParseFS(ruleFiles, "sql/*.sql"))

// SelectRecords begins a query for CallsOf.Records.
const SelectRecords = "SELECT *, duplicate_of, parent_id, partition, received_at, named_endpoint, label_lines, field_lines, first_byte_us FROM records"

// Endpoint is SQL for the endpoint of a record, from its named_endpoint, url and method.
var Endpoint = render("endpoint.sql", struct{}{})

// MapOfLines is SQL for the map of an array of name=value.
func MapOfLines(array string) string { return render("pairs.sql", array) }

// UsageTable is a rollup by endpoint, labels and fields.
type UsageTable string

const (
	UsageByMinute UsageTable = "usage_by_minute"
	UsageByHour   UsageTable = "usage_by_hour"
	UsageByDay    UsageTable = "usage_by_day"
)

// UnsummedDay is SQL for the start of the first day that UsageByDay lacks.
var UnsummedDay = render("unsummed_day.sql", struct{}{})

// Series is a query for the table's series, one a row.
func (t UsageTable) Series() string { return render("usage.sql", string(t)) }

// CallsOf is the calls view, narrowed inside its joins.
type CallsOf struct {
	Records string // a query for live attempts
	Among   string // a condition on created_at and id that those all meet
	Bodies  bool   // otherwise they are empty
	Fields  bool   // likewise; Bodies brings them too
}

// SQL has the view's columns and received_at.
func (c CallsOf) SQL() string { return render("calls.sql", c) }

// OpenTime is the view breaker_open_7d for any period. Its ends are SQL for Unix milliseconds.
type OpenTime struct {
	From, To string
	Whole    bool // shares are of the whole period, and not of the part in which the API was known
}

// SQL has the view's columns.
func (o OpenTime) SQL() string { return render("open_time.sql", o) }

type views struct {
	Calls, OpenTime string
	ExactMode       bool
}

func render[T CallsOf | OpenTime | views | Traffic | Uptime | slaViews | string | struct{}](name string, values T) string {
	var text strings.Builder
	if err := rules.ExecuteTemplate(&text, name, values); err != nil {
		panic(err) // the templates and their types are both fixed
	}
	return text.String()
}

// viewsMigration is named for its text, so that a change to a rule applies it again.
func viewsMigration(kind engines) migration {
	const now = "toUnixTimestamp64Milli(now64(3))"
	text := render("views.sql", views{
		ExactMode: kind.ExactMode,
		Calls:     CallsOf{Records: SelectRecords + " FINAL WHERE order_id = toUUID('00000000-0000-0000-0000-000000000000')", Among: "true", Bodies: true}.SQL(),
		OpenTime:  OpenTime{From: fmt.Sprintf("%s - %d", now, model.OpenWindow.Milliseconds()), To: now, Whole: true}.SQL(),
	})
	return migration{name: fmt.Sprintf("views %.8x", sha256.Sum256([]byte(text))), statements: statementsOf(text)}
}

func statementsOf(script string) []string {
	return strings.Split(strings.TrimSuffix(strings.TrimSpace(script), ";"), ";\n")
}
