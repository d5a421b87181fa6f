{{- /* The live records, made in [from, to), of the calls that a filter admits. */ -}}
FROM records
WHERE {{template "period"}} AND attempt = 0
{{- if .API}} AND api = {api:String}{{end}}
{{- if .Owner}} AND owner = {owner:String}{{end}}
{{- if .Workload}} AND workload = {workload:String}{{end}}
{{- if .Method}} AND method = upper({method:String}){{end}}
{{- if .ByID}} AND id = toUUID({q:String})
{{- else if .Query}}
    AND (trace_id = lower({q:String}) OR positionCaseInsensitive(url, {q:String}) > 0
    {{- if .InBodies}}
        OR positionCaseInsensitive(request_body, {q:String}) > 0 OR positionCaseInsensitive(response_body, {q:String}) > 0
    {{- end}})
{{- end}}
{{- if or .States .Status .Reason}}
{{- /* call_states overrides the record, and never has a call that succeeded at once.
       The first condition says so again, because it needs only small columns. */}}
    AND (state != 'success' OR ({{template "standing" .}}))
    AND ((created_at, id, workload) IN (
            SELECT created_at, id, workload FROM (
                SELECT s.created_at AS created_at, s.id AS id, s.workload AS workload, s.state AS state, s.status AS status,
                    if(s.state = 'retrying' AND h.reason != '', h.reason, s.reason) AS reason
                FROM (SELECT * FROM call_states FINAL WHERE {{template "period"}}) AS s
                ANY LEFT JOIN (SELECT api, workload, reason FROM queue_holds FINAL) AS h USING (api, workload)
            ) WHERE {{template "standing" .}})
        OR ({{template "standing" .}}
            AND (created_at, id, workload) NOT IN (SELECT created_at, id, workload FROM call_states WHERE {{template "period"}})))
{{- end}}

{{- define "period" -}}
created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64})
{{- end}}

{{- define "standing" -}}
true
{{- if .States}} AND state IN (SELECT arrayJoin(splitByChar(',', {states:String}))){{end}}
{{- if .Status}} AND status BETWEEN {low:UInt16} AND {high:UInt16}{{end}}
{{- if .Reason}} AND reason = {reason:String}{{end}}
{{- end}}
