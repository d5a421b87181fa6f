{{- /* Each call as it stands: its live attempt, overridden by the fold of its facts and by what holds its queue or its partition.
       A condition on a join's key reaches the index on both sides, which is why the keys include id and trace_id. */ -}}
SELECT
    r.id AS id,
    if(s.facts > 0, s.api, r.api) AS api,
    r.owner AS owner,
    r.workload AS workload,
    r.method AS method,
    r.url AS url,
    {{template "endpoint.sql"}} AS endpoint,
    {{template "lines.sql" "r.label_lines"}} AS labels,
{{- if or .Bodies .Fields}}
    {{template "lines.sql" "if(s.retry_count > 0, last.field_lines, r.field_lines)"}} AS fields,
{{- end}}
    nullIf(r.first_byte_us, 0) / 1000 AS first_byte_ms,
{{- if .Bodies}}
    r.request_body AS request_body,
    if(s.retry_count > 0, last.response_body, r.response_body) AS response_body,
{{- else}}
    '' AS request_body,
    '' AS response_body,
{{- end}}
    if(s.facts > 0, s.status, r.status) AS status,
    if(s.facts > 0, s.state, r.state) AS state,
    s.facts AS facts,
    s.retry_count AS retry_count,
    if(s.state = 'retrying' AND s.reason != 'in_order', s.due_at, NULL) AS next_retry_at,
    if(s.facts > 0, s.outcome, r.outcome) AS outcome,
    multiIf(s.state = 'retrying' AND h.reason != '', h.reason, s.state = 'retrying' AND p.reason != '', p.reason, s.facts > 0, s.reason, r.reason) AS reason,
    r.trace_id AS trace_id,
    r.created_at AS created_at,
    if(s.facts > 0, s.updated_at, r.created_at) AS updated_at,
    r.unlisted AS unlisted,
    r.duration_us / 1000 AS duration_ms,
    r.has_sealed AS retryable,
    coalesce(s.duplicate_of, r.duplicate_of) AS duplicate_of,
    r.partition AS partition,
    r.parent_id AS parent_id,
    r.received_at AS received_at
FROM ({{.Records}}) AS r
LEFT JOIN (SELECT *, duplicate_of FROM call_states FINAL WHERE {{.Among}}) AS s
    ON r.created_at = s.created_at AND r.id = s.id AND r.workload = s.workload
{{- if or .Bodies .Fields}}
ANY LEFT JOIN (SELECT created_at, id, trace_id, order_id, field_lines{{if .Bodies}}, response_body{{end}} FROM records WHERE attempt > 0 AND evidence = 2 AND {{.Among}}) AS last
    ON r.created_at = last.created_at AND r.id = last.id AND r.trace_id = last.trace_id AND s.last_order_id = last.order_id
{{- end}}
ANY LEFT JOIN (SELECT api, workload, reason FROM queue_holds FINAL) AS h
    ON s.api = h.api AND r.workload = h.workload
ANY LEFT JOIN (SELECT api, partition, reason FROM partition_holds FINAL WHERE reason != '') AS p
    ON s.api = p.api AND r.partition = p.partition
