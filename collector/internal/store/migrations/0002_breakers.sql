-- An event's id is derived from what happened, so one that several collectors store is one row.
-- The newest event that a person caused is also the truth about an API's override.
CREATE TABLE IF NOT EXISTS breaker_transitions (
    id UUID,
    time DateTime64(3, 'UTC'),
    api String,
    scope LowCardinality(String),
    from_state LowCardinality(String),
    to_state LowCardinality(String),
    reason LowCardinality(String),
    forced Bool,
    until DateTime64(3, 'UTC'),
    actor String,
    observing Bool,
    workload String,
    agent String,
    epoch String,
    generation Int64
) ENGINE = {{.Replicated}}ReplacingMergeTree ORDER BY (scope, api, id)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- When a collector first had each API in its policy.
CREATE TABLE IF NOT EXISTS breaker_apis (
    api String,
    first_seen DateTime64(3, 'UTC')
) ENGINE = {{.Replicated}}MergeTree ORDER BY api
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE VIEW IF NOT EXISTS breaker_events (
    id UUID COMMENT 'Of the event',
    time DateTime64(3, 'UTC') COMMENT 'When the breaker changed',
    api String COMMENT 'As in calls',
    scope String COMMENT 'fleet for the shared breaker, or agent for the copy of one agent',
    from_state String COMMENT 'closed, open or half_open',
    to_state String COMMENT 'closed, open or half_open',
    reason String COMMENT 'failure_threshold, failure_rate, cooldown_over, trials_passed, trial_failed, fleet_took_over, forced, override_cleared, override_expired, redis_emptied or resync',
    forced Bool COMMENT 'A person holds the breaker in to_state',
    forced_until Nullable(DateTime64(3, 'UTC')) COMMENT 'When that hold was to end',
    actor String COMMENT 'Who set or cleared the override',
    observing Bool COMMENT 'The breaker was in observe mode, and so refused nothing by itself',
    workload String COMMENT 'For scope agent: its workload',
    agent String COMMENT 'For scope agent: its name',
    generation Int64 COMMENT 'Orders the events of one millisecond'
) AS SELECT
    id, time, api, scope, from_state, to_state, reason, forced, if(forced, until, NULL) AS forced_until,
    actor, observing, workload, agent, generation
FROM breaker_transitions FINAL;

CREATE VIEW IF NOT EXISTS breaker_open_periods (
    api String COMMENT 'As in calls',
    state String COMMENT 'open or half_open',
    forced Bool COMMENT 'A person held it open',
    started_at DateTime64(3, 'UTC') COMMENT 'When the shared breaker entered the state',
    ended_at DateTime64(3, 'UTC') COMMENT 'When it left it, or now if it has not'
) AS SELECT
    api, to_state AS state, forced, time AS started_at,
    greatest(time, if(forced, least(next, until), next)) AS ended_at
FROM (
    SELECT api, to_state, forced, time, until, leadInFrame(time, 1, now64(3, 'UTC')) OVER (
        PARTITION BY api ORDER BY time, generation ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) AS next
    FROM breaker_transitions FINAL WHERE scope = 'fleet'
) WHERE to_state != 'closed';

CREATE VIEW IF NOT EXISTS breaker_open_7d (
    api String COMMENT 'As in calls',
    observed_seconds Float64 COMMENT 'Seven days, or the age of an API that is younger',
    open_seconds Float64 COMMENT 'Time open or half-open because of the failures of the API itself',
    open_percent Float64 COMMENT 'That time as a share of the time observed. max_open_percent applies to this',
    forced_open_seconds Float64 COMMENT 'Time held open by a person. It is not part of open_seconds',
    forced_open_percent Float64 COMMENT 'That time as a share of the time observed'
) AS WITH
    toUnixTimestamp64Milli(now64(3)) AS window_end,
    window_end - 7 * 86400000 AS window_start,
    greatest(0, least(ended, window_end) - greatest(started, window_start)) AS overlap
SELECT
    api,
    greatest(1, window_end - greatest(min(started), window_start)) / 1000 AS observed_seconds,
    sumIf(overlap, NOT forced) / 1000 AS open_seconds,
    100 * open_seconds / observed_seconds AS open_percent,
    sumIf(overlap, forced) / 1000 AS forced_open_seconds,
    100 * forced_open_seconds / observed_seconds AS forced_open_percent
FROM (
    SELECT api, forced, toUnixTimestamp64Milli(started_at) AS started, toUnixTimestamp64Milli(ended_at) AS ended FROM breaker_open_periods
    UNION ALL
    SELECT api, false AS forced, toUnixTimestamp64Milli(first_seen) AS started, started AS ended FROM breaker_apis
) GROUP BY api;
