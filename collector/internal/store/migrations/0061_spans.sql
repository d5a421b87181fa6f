-- rollups summed by the hour and by the day, so that a long period reads few latency sketches.
CREATE TABLE IF NOT EXISTS rollup_spans (
    seconds UInt32 COMMENT '3600 or 86400',
    start DateTime('UTC'),
    api LowCardinality(String),
    owner LowCardinality(String),
    unlisted Bool,
    attempts UInt64,
    calls UInt64,
    delivered UInt64,
    api_failures UInt64,
    fast_fails UInt64,
    forced_fails UInt64,
    retries UInt64,
    latency AggregateFunction(quantilesBFloat16(0.5, 0.95, 0.99), Float32)
) ENGINE = {{.Replicated}}ReplacingMergeTree(attempts)
PARTITION BY toYYYYMM(start)
ORDER BY (seconds, api, start)
SETTINGS index_granularity = 128, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- As rollup_marks, for hours. From the first that needs counting, readers take the minutes instead.
CREATE TABLE IF NOT EXISTS span_marks (
    start DateTime('UTC'),
    marked_at SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    counted_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
) ENGINE = {{.Replicated}}AggregatingMergeTree
ORDER BY start
TTL toDateTime(marked_at) + INTERVAL 1 HOUR DELETE WHERE counted_at > marked_at AND marked_at > 0
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

{{define "hours"}}SELECT DISTINCT toStartOfHour(minute) AS start, now64(6) + INTERVAL 3 SECOND AS marked_at FROM rollups{{end -}}

CREATE MATERIALIZED VIEW IF NOT EXISTS span_marks_feed TO span_marks AS {{template "hours"}};
INSERT INTO span_marks (start, marked_at) {{template "hours"}};
