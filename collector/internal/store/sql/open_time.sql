{{- /* How long each API's shared breaker was open in a period. Its first sighting is a stretch of no length. */ -}}
{{define "basis"}}{{if .Whole}}(greatest(1, window_end - window_start) / 1000){{else}}observed_seconds{{end}}{{end -}}
WITH
    least({{.To}}, toUnixTimestamp64Milli(now64(3))) AS window_end,
    {{.From}} AS window_start,
    greatest(0, least(ended, window_end) - greatest(started, window_start)) AS overlap
SELECT
    api,
    greatest(1, window_end - greatest(min(started), window_start)) / 1000 AS observed_seconds,
    sumIf(overlap, NOT forced) / 1000 AS open_seconds,
    100 * open_seconds / {{template "basis" .}} AS open_percent,
    sumIf(overlap, forced) / 1000 AS forced_open_seconds,
    100 * forced_open_seconds / {{template "basis" .}} AS forced_open_percent
FROM (
    SELECT api, forced, toUnixTimestamp64Milli(started_at) AS started, toUnixTimestamp64Milli(ended_at) AS ended FROM breaker_open_periods
    UNION ALL
    SELECT api, false AS forced, toUnixTimestamp64Milli(first_seen) AS started, started AS ended FROM breaker_apis
)
GROUP BY api
HAVING min(started) <= window_end
