package erasure

import "github.com/outrigger-io/outrigger/collector/internal/model"

// table says what erasure does with each column that can hold text. A test fails for one that is not named here.
type table struct {
	name string
	// kept is what an application cannot put a person in: Outrigger's own words, hashes,
	// and the names of APIs, workloads, agents and operators.
	kept []string
	// content is emptied in every row of a call that holds the value. The table has the columns created_at, id and workload.
	content []string
	// texts are replaced, each as a whole, where they hold the value.
	texts []string
	// sealed is texts that are sealed under the row's column id.
	sealed []string
	// labels are part of what a row is about, so a row whose label holds the value is deleted.
	labels []string
	// series are the arrays of a rollup, from which each text that holds the value is taken out.
	series []string
	// row is columns that tell one row from the others without quoting any of those.
	row string
}

// records is where calls are searched. Its column sealed is opened for that.
var records = table{
	name: "records", row: "id, workload, order_id",
	content: []string{
		"url", "error", "request_headers", "request_type", "request_body", "response_headers", "response_type", "response_body", "partition", "sealed",
		"named_endpoint", "label_lines", "field_lines",
	},
	kept: []string{"workload", "api", "owner", "agent", "method", "outcome", "cause", "state", "reason", "trace_id", "span_id"},
}

// replacements are for the texts that are read as a query string. A filter that lost its text would match more calls.
var replacements = map[string]string{"filter": "q=" + model.Erased}

var usageSeries = []string{"endpoints", "label_sets", "field_sets", "total_sets"}

var tables = []table{
	records,
	{name: "facts", row: "id, workload, kind", content: []string{"partition", "named_endpoint", "label_lines"}, kept: []string{"workload", "kind", "api", "method", "sender", "outcome", "cause", "credentials", "state", "reason"}},
	{name: "call_states", row: "id, workload, facts", content: []string{"partition"}, kept: []string{"workload", "api", "state", "reason", "outcome"}},
	{name: "owed", row: "id, workload, facts", content: []string{"partition"}, kept: []string{"workload", "api"}},
	{name: "undelivered", kept: []string{"workload", "api", "reason", "method"}},
	{name: "edits", kept: []string{"workload"}},
	{name: "asks", kept: []string{"workload"}},
	{name: "chains", kept: []string{"workload"}},
	{name: "marking_agents", kept: []string{"agent"}},
	{name: "queue_holds", kept: []string{"api", "workload", "reason"}},
	{name: "partition_holds", row: "api, at", labels: []string{"partition"}, kept: []string{"api", "reason"}},
	{name: "partition_pauses", row: "api, time, seq", labels: []string{"partition"}, texts: []string{"note"}, kept: []string{"api", "actor"}},
	{name: "usage_by_minute", series: usageSeries, kept: []string{"api", "workload", "owner", "methods"}},
	{name: "usage_by_day", series: usageSeries, kept: []string{"api", "workload", "owner", "methods"}},
	{name: "usage_by_hour", series: usageSeries, kept: []string{"api", "workload", "owner", "methods"}},
	{name: "rollups", kept: []string{"api", "workload", "owner"}},

	{name: "breaker_transitions", row: "id", labels: []string{"partition"}, kept: []string{"api", "scope", "from_state", "to_state", "reason", "actor", "workload", "agent", "epoch"}},
	{name: "rollup_spans", kept: []string{"api", "owner"}},
	{name: "signs", kept: []string{"api", "owner", "seconds"}},
	{name: "outage_hours", kept: []string{"api", "owner", "cause"}},
	{name: "breaker_apis", kept: []string{"api"}},
	{name: "health_changes", row: "api, kind, seq", texts: []string{"detail"}, kept: []string{"api", "kind", "previous", "state", "actor"}},
	{name: "alerts", row: "id, seq", texts: []string{"message"}, kept: []string{"api", "topic", "level", "event", "owner", "receivers"}},
	{name: "alert_deliveries", row: "alert_id, receiver", texts: []string{"error"}, kept: []string{"receiver"}},
	{name: "alert_signals", kept: []string{"api", "event"}},

	{name: "audit_log", row: "id", texts: []string{"target", "note", "params", "detail"}, kept: []string{"actor", "action", "api", "result", "owners"}},
	{name: "bulk_retries", row: "id", texts: []string{"note", "filter"}, sealed: []string{"program"}, kept: []string{"actor", "kind", "stopped_by", "owners"}},
	{name: "bulk_actions", row: "id", texts: []string{"note", "filter"}, sealed: []string{"program"}, kept: []string{"actor", "kind", "stopped_by", "owners"}},
	{name: "bulk_previews", row: "id", texts: []string{"note", "filter"}, sealed: []string{"program"}, kept: []string{"actor", "kind", "stopped_by", "owners"}},
	{name: "bulk_calls", kept: []string{"api", "workload", "reason"}},
	{name: "bulk_preview_calls", kept: []string{"api", "workload"}},
	{name: "erasures", row: "id", texts: []string{"note"}, kept: []string{"actor", "sealed", "trouble", "owners"}},
	{name: "erasure_calls", kept: []string{"workload"}},

	{name: "tokens", kept: []string{"hash", "name", "role", "workload", "created_by"}},
	{name: "sessions", kept: []string{"hash", "name", "role", "token_hash"}},
	{name: "team_files", kept: []string{"path", "sealed"}},
	{name: "identity_keys", kept: []string{"ring_key", "sealed"}},
	{name: "retention_periods", kept: []string{"kind"}},
	{name: "restore_log", kept: []string{"kind", "text"}},
	{name: "migrations", kept: []string{"name"}},
}
