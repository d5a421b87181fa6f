-- Changes of health (kind check) and of a person's pause (kind pause). Each takes the
-- next seq of its API and kind, so the same change from two collectors is one row.
CREATE TABLE IF NOT EXISTS health_changes (
    api LowCardinality(String),
    kind LowCardinality(String),
    seq UInt64,
    time DateTime64(3, 'UTC') DEFAULT now64(3),
    previous LowCardinality(String),
    state LowCardinality(String),
    detail String,
    actor String
) ENGINE = {{.Replicated}}ReplacingMergeTree ORDER BY (api, kind, seq)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

CREATE VIEW IF NOT EXISTS health_events (
    time DateTime64(3, 'UTC') COMMENT 'When it changed',
    api String COMMENT 'As in calls',
    kind String COMMENT 'check for what the probes found, pause for what a person did',
    state String COMMENT 'healthy, unhealthy or unknown for a check, and paused or resumed for a pause',
    previous String COMMENT 'The state of the same kind before it',
    detail String COMMENT 'What the deciding check saw',
    actor String COMMENT 'Who paused or resumed'
) AS SELECT time, api, kind, state, previous, detail, actor FROM health_changes FINAL;

-- What has been announced on each topic of each API. A row with no event was told to nobody.
CREATE TABLE IF NOT EXISTS alerts (
    api LowCardinality(String),
    topic LowCardinality(String),
    seq UInt64,
    id UUID,
    time DateTime64(3, 'UTC'),
    level LowCardinality(String),
    event LowCardinality(String),
    owner String,
    message String,
    receivers Array(String)
) ENGINE = {{.Replicated}}ReplacingMergeTree ORDER BY (api, topic, seq)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- A receiver that is owed an alert no longer. An empty error means that it has it.
CREATE TABLE IF NOT EXISTS alert_deliveries (
    time DateTime64(3, 'UTC') DEFAULT now64(3),
    alert_id UUID,
    receiver LowCardinality(String),
    error String
) ENGINE = {{.Replicated}}MergeTree ORDER BY time
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;

-- Calls to be announced in groups. The time is the server's, so that collectors' clocks do not matter.
CREATE TABLE IF NOT EXISTS alert_signals (
    time DateTime64(3, 'UTC') DEFAULT now64(3),
    api LowCardinality(String),
    event LowCardinality(String),
    call_id UUID
) ENGINE = {{.Replicated}}MergeTree ORDER BY time TTL toDateTime(time) + INTERVAL 2 DAY
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
