CREATE OR REPLACE VIEW outages (
    api String COMMENT 'As in calls',
    owner String COMMENT 'The owner of the API at the time',
    started_at DateTime64(3, 'UTC') COMMENT 'When the first attempt that failed began',
    down_until DateTime64(3, 'UTC') COMMENT 'Its end or, while it lasts, the latest sign of it',
    ongoing Bool COMMENT 'It has not ended',
    cause String COMMENT 'Of most of its failures, as in attempts; or health_check, breaker_open or unknown',
    status UInt16 COMMENT 'The status that goes with that cause, or 0',
    failures UInt64 COMMENT 'Attempts that the API failed, retries included',
    calls_affected UInt64 COMMENT 'Calls that the API failed or a tripped breaker refused',
    delivered_later UInt64 COMMENT 'Of those, the ones that a retry has delivered'
) AS SELECT api, argMax(p.owner, hour) AS owner, fromUnixTimestamp64Milli(began, 'UTC') AS started_at,
    fromUnixTimestamp64Milli(max(to_ms), 'UTC') AS down_until, toBool(argMax(p.ongoing, hour)) AS ongoing,
    argMax(p.cause, (p.failures, -from_ms)) AS cause, argMax(p.status, (p.failures, -from_ms)) AS status,
    sum(p.failures) AS failures, sum(affected) AS calls_affected, sum(saved) AS delivered_later
FROM ({{template "outage_parts.sql"}}) AS p
GROUP BY api, began;

CREATE OR REPLACE VIEW incidents (
    id UUID COMMENT 'Made of its start and its API, so it changes if late records move the start',
    api String COMMENT 'As in calls',
    owner String COMMENT 'The owner of the API at the time',
    started_at DateTime64(3, 'UTC') COMMENT 'The start of its first outage. Outages within a minute of each other are one incident',
    ended_at Nullable(DateTime64(3, 'UTC')) COMMENT 'The end of its last outage, or NULL while that lasts',
    down_until DateTime64(3, 'UTC') COMMENT 'Its end or, while it lasts, the latest sign of it',
    down_seconds Float64 COMMENT 'The length of its outages together',
    cause String COMMENT 'As in outages, of the one with the most failures',
    status UInt16 COMMENT 'The status that goes with that cause, or 0',
    calls_affected UInt64 COMMENT 'Calls that the API failed or a tripped breaker refused',
    delivered_later UInt64 COMMENT 'Of those, the ones that a retry has delivered'
) AS SELECT
    toUUID(concat(leftPad(hex(min(from_ms)), 12, '0'), '7000', leftPad(hex(sipHash64(api)), 16, '0'))) AS id,
    api, argMax(o.owner, from_ms) AS owner, min(o.started_at) AS started_at,
    if(argMax(ongoing, from_ms), NULL, max(o.down_until)) AS ended_at, max(o.down_until) AS down_until,
    sum(to_ms - from_ms) / 1000 AS down_seconds,
    argMax(o.cause, (failures, -from_ms)) AS cause, argMax(o.status, (failures, -from_ms)) AS status,
    sum(o.calls_affected) AS calls_affected, sum(o.delivered_later) AS delivered_later
FROM (
    SELECT *, sum(apart) OVER (PARTITION BY api ORDER BY from_ms ROWS UNBOUNDED PRECEDING) AS number
    FROM (
        SELECT *, toUnixTimestamp64Milli(started_at) AS from_ms, toUnixTimestamp64Milli(down_until) AS to_ms,
            from_ms - lagInFrame(to_ms) OVER (PARTITION BY api ORDER BY from_ms ROWS 1 PRECEDING) > 60000 AS apart
        FROM outages
    )
) AS o
GROUP BY api, number;

CREATE OR REPLACE VIEW api_days (
    day Date COMMENT 'In UTC',
    api String COMMENT 'A listed API',
    owner String COMMENT 'Its owner at the last calls of that day; empty if it had none',
    observed_seconds Float64 COMMENT 'The part of the day that is past, and in which the API was known',
    down_seconds Float64 COMMENT 'Of those, the ones in an outage. Availability is 1 - down_seconds / observed_seconds',
    calls UInt64 COMMENT 'As in api_minutes',
    delivered UInt64 COMMENT 'As in api_minutes',
    api_failures UInt64 COMMENT 'As in api_minutes',
    fast_fails UInt64 COMMENT 'As in api_minutes',
    forced_fails UInt64 COMMENT 'As in api_minutes',
    retries UInt64 COMMENT 'As in api_minutes',
    latency AggregateFunction(quantilesBFloat16(0.5, 0.95, 0.99), Float32) COMMENT 'As in api_minutes'
) AS SELECT toDate(start, 'UTC') AS day, api, argMax(d.owner, start) AS owner,
    sum(d.observed_seconds) AS observed_seconds, sum(d.down_seconds) AS down_seconds,
    sum(d.calls) AS calls, sum(d.delivered) AS delivered, sum(d.api_failures) AS api_failures, sum(d.fast_fails) AS fast_fails,
    sum(d.forced_fails) AS forced_fails, sum(d.retries) AS retries, quantilesBFloat16MergeState(0.5, 0.95, 0.99)(d.latency) AS latency
FROM (
    -- A second later, so that the owner is taken from these rows.
    SELECT t.start + 1 AS start, api, toString(owner) AS owner, toFloat64(0) AS observed_seconds, toFloat64(0) AS down_seconds,
        calls, delivered, api_failures, fast_fails, forced_fails, retries, latency
    FROM ({{.Traffic}}) AS t WHERE NOT unlisted
    UNION ALL
    SELECT toDateTime(step * 86400, 'UTC'), api, '', observed_seconds, down_seconds, 0, 0, 0, 0, 0, 0,
        defaultValueOfTypeName('AggregateFunction(quantilesBFloat16(0.5, 0.95, 0.99), Float32)')
    FROM ({{.Uptime}})
) AS d
GROUP BY day, api;
