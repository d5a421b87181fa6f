{{- /* The two terms of availability, for each API and each step of a period. An API is observed from
       its first sighting, as far back as its history is kept. */ -}}
SELECT api, step, sumIf(ms, NOT down) / 1000 AS observed_seconds, least(observed_seconds, sumIf(ms, down) / 1000) AS down_seconds
FROM (
    SELECT api, down, toInt64(arrayJoin(range(toUInt64(intDiv(since, {{.Step}})), toUInt64(intDiv(until - 1, {{.Step}}) + 1)))) AS step,
        least(until, (step + 1) * {{.Step}}) - greatest(since, step * {{.Step}}) AS ms
    FROM (
        SELECT api, down, greatest(from_ms, toInt64({{.From}})) AS since,
            greatest(1, least(to_ms, toInt64({{.To}}), toUnixTimestamp64Milli(now64(3)))) AS until
        FROM (
            SELECT api, true AS down, from_ms, to_ms FROM ({{template "outage_parts.sql"}}
                WHERE hour >= toDateTime(greatest(0, intDiv({{.From}}, 1000) - 86400), 'UTC'))
            UNION ALL
            SELECT api, false AS down,
                greatest(toUnixTimestamp64Milli(min(first_seen)), 1000 * toInt64(assumeNotNull((SELECT min(start) FROM rollup_spans)))) AS from_ms,
                toUnixTimestamp64Milli(now64(3)) AS to_ms
            FROM breaker_apis GROUP BY api
        )
        WHERE since < until
    )
)
GROUP BY api, step
