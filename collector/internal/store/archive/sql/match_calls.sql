{{- /* The parts of a search for the calls, made in [from, to), that a filter admits. */ -}}

{{- define "period" -}}
created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64})
{{- end}}

{{- /* What a call's live attempt settles for good. */ -}}
{{- define "live" -}}
{{template "period"}} AND attempt = 0
{{- if .Scope}} AND {{.InScope}}{{end}}
{{- if .Owner}} AND owner = {owner:String}{{end}}
{{- if .Partition}} AND partition = unhex({partition:String}){{end}}
{{- if .Workload}} AND workload = {workload:String}{{end}}
{{- if .Method}} AND method = upper({method:String}){{end}}
{{- if .Endpoint}} AND {{.EndpointOfCall}} = {endpoint:String}{{end}}
{{- .LabelConditions}}
{{- if .Bulk}} AND (created_at, id) IN (
    SELECT created_at, id FROM bulk_calls WHERE bulk_id = {bulk:UUID} AND {{template "period"}}
    UNION ALL SELECT created_at, id FROM bulk_preview_calls WHERE bulk_id = {bulk:UUID} AND {{template "period"}})
{{- end}}
{{- if .Exact}} AND {{.Exact}}
{{- else if .Query}} AND ({{.TextCondition}})
{{- end}}
{{- end}}

{{- /* A search by nothing else needs no join. It finds a call that has moved to another API under either name. */ -}}
{{- define "plain" -}}
{{template "live" .}}
{{- if .API}} AND (api = {api:String} OR id IN (SELECT id FROM call_states WHERE {{template "period"}} AND api = {api:String})){{end}}
{{- end}}

{{- /* What a retry can change. */ -}}
{{- define "standing" -}}
{{template "outcome" .}}{{if .Reason}} AND reason = {reason:String}{{end}}
{{- end}}

{{- define "outcome" -}}
true
{{- if .API}} AND api = {api:String}{{end}}
{{- if .States}} AND state IN splitByChar(',', {states:String}){{end}}
{{- if .Statuses}} AND status BETWEEN {low:UInt16} AND {high:UInt16}{{end}}
{{- end}}

{{- /* The live attempts that could have that standing. With the two cases apart, the first reads
       only the granules that its set names, and the second only those with such a record. */ -}}
{{- define "candidates" -}}
{{.SelectRecords}} WHERE {{template "live" .}} AND (created_at, id, workload) IN (
    SELECT created_at, id, workload FROM call_states FINAL WHERE {{template "period"}} AND {{template "outcome" .}}
    {{- if .Reason}} AND (reason = {reason:String} OR state = 'retrying'){{end}})
UNION ALL
{{.SelectRecords}} PREWHERE {{template "standing" .}} WHERE {{template "live" .}}
{{- end}}
