{{- /* The rollups of a period, each minute once, in the longest spans that fit and are up to date. */ -}}
{{- $columns := "api, owner, unlisted, calls, delivered, api_failures, fast_fails, forced_fails, retries, latency" -}}
WITH
    toInt64({{.From}}) AS period_from,
    toInt64({{.To}}) AS period_to,
    least(period_to, assumeNotNull((
        SELECT if(count() = 0, 4000000000, toInt64(min(start))) FROM (SELECT start FROM span_marks GROUP BY start HAVING max(marked_at) >= max(counted_at))
    ))) AS summed_to,
    toDateTime(intDiv(period_from + 3599, 3600) * 3600, 'UTC') AS hours_from,
    toDateTime({{if .Hours}}intDiv(summed_to, 3600) * 3600{{else}}0{{end}}, 'UTC') AS hours_to,
    toDateTime(intDiv(period_from + 86399, 86400) * 86400, 'UTC') AS days_from,
    toDateTime({{if .Days}}intDiv(summed_to, 86400) * 86400{{else}}0{{end}}, 'UTC') AS days_to
SELECT start, {{$columns}} FROM rollup_spans FINAL
WHERE seconds = 86400 AND start >= days_from AND start < days_to
    OR seconds = 3600 AND start >= hours_from AND start < hours_to AND (start < days_from OR start >= days_to)
UNION ALL
SELECT minute AS start, {{$columns}} FROM rollups FINAL
WHERE minute >= toDateTime(period_from, 'UTC') AND minute < toDateTime(period_to, 'UTC') AND (minute < hours_from OR minute >= hours_to)
