{{- /* A row holds all the series of one period, API and workload, as arrays of one length. A new count thus replaces the last
       as a whole, though it may have merged other series. The count that saw the most wins. */ -}}
{{define "usage" -}}
(
    period DateTime('UTC'),
    api LowCardinality(String),
    workload LowCardinality(String),
    owner LowCardinality(String),
    attempts UInt64,
    methods Array(LowCardinality(String)),
    endpoints Array(LowCardinality(String)),
    label_sets Array(Map(LowCardinality(String), LowCardinality(String))),
    field_sets Array(Map(LowCardinality(String), LowCardinality(String))),
    total_sets Array(Map(LowCardinality(String), Float64)),
    call_counts Array(UInt64),
    success_counts Array(UInt64),
    failure_counts Array(UInt64),
    retry_counts Array(UInt64),
    timed_counts Array(UInt64),
    durations_us Array(UInt64),
    first_bytes_us Array(UInt64)
) ENGINE = {{.Replicated}}ReplacingMergeTree(attempts)
ORDER BY (api, period, workload)
{{- end -}}

-- Counted afresh from records, as rollups is.
CREATE TABLE IF NOT EXISTS usage_by_minute {{template "usage" .}}
PARTITION BY toDate(period)
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- Counted afresh from usage_by_minute.
CREATE TABLE IF NOT EXISTS usage_by_hour {{template "usage" .}}
PARTITION BY toMonday(period)
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- Counted afresh from usage_by_hour, once the day is over. No day before the newest here is missing.
CREATE TABLE IF NOT EXISTS usage_by_day {{template "usage" .}}
PARTITION BY toYYYYMM(period)
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

CREATE TABLE IF NOT EXISTS usage_marks (
    minute DateTime('UTC'),
    marked_at SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    counted_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
) ENGINE = {{.Replicated}}AggregatingMergeTree
ORDER BY minute
TTL toDateTime(marked_at) + INTERVAL 7 DAY DELETE WHERE counted_at > marked_at AND marked_at > 0
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

CREATE MATERIALIZED VIEW IF NOT EXISTS usage_marks_feed TO usage_marks AS
SELECT minute, marked_at FROM rollup_marks WHERE toUnixTimestamp64Micro(marked_at) > 0;

-- The calls that are already stored are counted in the background.
INSERT INTO usage_marks (minute, marked_at)
SELECT minute, now64(6) FROM (SELECT minute FROM rollups UNION DISTINCT SELECT minute FROM rollup_marks)
WHERE minute >= (SELECT if(count() = 0, now('UTC'), toStartOfMinute(min(created_at))) FROM records);
