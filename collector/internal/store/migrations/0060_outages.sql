-- What the attempts of each second say of a listed API. Of a run of seconds in which all went well, only the first is kept.
-- Times are Unix milliseconds, and 0 where there was no such attempt. The count that saw the most wins.
CREATE TABLE IF NOT EXISTS signs (
    api LowCardinality(String),
    minute DateTime('UTC'),
    version UInt64 COMMENT 'Twice the attempts, and one more if they were read from records and not from rollups',
    owner LowCardinality(String),
    troubled Bool,
    accounts Array(UInt32) COMMENT 'Hashes of a few of the partitions that were called',
    seconds Array(Tuple(second UInt32, down UInt8, first_up Int64, last_up Int64, first_bad Int64, last_bad Int64, bad_until Int64,
        failures UInt64, affected UInt64, saved UInt64, cause String, status UInt16, failing Array(UInt32))) CODEC(ZSTD(1))
) ENGINE = {{.Replicated}}ReplacingMergeTree(version)
PARTITION BY toYYYYMM(minute)
ORDER BY (api, minute)
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The outages that the signs add up to, cut at each hour, so that an hour can be traced again by itself.
CREATE TABLE IF NOT EXISTS outage_hours (
    hour DateTime('UTC'),
    api LowCardinality(String),
    traced_at DateTime64(6, 'UTC'),
    owner LowCardinality(String),
    began Array(Int64) COMMENT 'The start of the whole outage, which may be in an earlier hour',
    through Array(Int64),
    lapses Array(Int64) COMMENT 'When it is over if nothing more is heard; 0 if it was seen to end',
    ending Array(UInt8) COMMENT '0 over or lapsing, 1 continued in the next hour, 2 held open by failing health checks',
    cause Array(String),
    status Array(UInt16),
    failures Array(UInt64),
    affected Array(UInt64),
    saved Array(UInt64)
) ENGINE = {{.Replicated}}ReplacingMergeTree(traced_at)
ORDER BY (hour, api)
SETTINGS index_granularity = 256, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- As rollup_marks, for the minutes to trace. A view's mark is dated ahead where it may be seen before its cause.
CREATE TABLE IF NOT EXISTS sign_marks (
    start DateTime('UTC'),
    marked_at SimpleAggregateFunction(max, DateTime64(6, 'UTC')),
    counted_at SimpleAggregateFunction(max, DateTime64(6, 'UTC'))
) ENGINE = {{.Replicated}}AggregatingMergeTree
ORDER BY start
TTL toDateTime(marked_at) + INTERVAL 1 HOUR DELETE WHERE counted_at > marked_at AND marked_at > 0
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

{{define "traffic"}}SELECT DISTINCT minute AS start, now64(6) AS marked_at FROM rollups WHERE NOT unlisted{{end -}}
{{define "checks"}}SELECT DISTINCT toStartOfMinute(time) AS start, now64(6) + INTERVAL 3 SECOND AS marked_at FROM health_changes WHERE kind = 'check'{{end -}}

CREATE MATERIALIZED VIEW IF NOT EXISTS sign_marks_traffic_feed TO sign_marks AS {{template "traffic"}};
CREATE MATERIALIZED VIEW IF NOT EXISTS sign_marks_health_feed TO sign_marks AS {{template "checks"}};
CREATE MATERIALIZED VIEW IF NOT EXISTS sign_marks_breaker_feed TO sign_marks AS
SELECT DISTINCT toStartOfMinute(time) AS start, now64(6) + INTERVAL 3 SECOND AS marked_at FROM breaker_transitions WHERE scope = 'fleet';

-- A call's id is made a moment before or after its first attempt begins.
CREATE MATERIALIZED VIEW IF NOT EXISTS sign_marks_delivery_feed TO sign_marks AS
SELECT DISTINCT toStartOfMinute(created_at + toIntervalSecond(arrayJoin([-1, 1]))) AS start, now64(6) + INTERVAL 3 SECOND AS marked_at
FROM call_states WHERE state = 'success';

INSERT INTO sign_marks (start, marked_at) {{template "traffic"}};
INSERT INTO sign_marks (start, marked_at) {{template "checks"}};

-- Older counts took a write whose reply was cut off for delivered.
INSERT INTO rollup_marks (minute, marked_at)
SELECT DISTINCT toStartOfMinute(started_at), now64(6) FROM records WHERE cause = 'cut_body' AND outcome = 'delivered';
