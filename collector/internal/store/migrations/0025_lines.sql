-- A call's partition travels from its origin, through its state, to the table of what is owed.
ALTER TABLE facts ADD COLUMN IF NOT EXISTS `partition` String MATERIALIZED '';

ALTER TABLE call_states ADD COLUMN IF NOT EXISTS `partition` String MATERIALIZED '';

ALTER TABLE owed ADD COLUMN IF NOT EXISTS `partition` String;

ALTER TABLE owed_feed MODIFY QUERY
SELECT created_at, id, workload, facts, api, toBool(state != 'retrying') AS ended, toBool(reason = 'unauthorized') AS unauthorized,
    owed_since, due_at, now('UTC') AS noted_at, `partition`
FROM call_states;

-- What all of a partition's calls wait for. An empty reason means that they flow.
CREATE TABLE IF NOT EXISTS partition_holds (
    api LowCardinality(String),
    `partition` String,
    reason LowCardinality(String),
    at DateTime64(6, 'UTC') DEFAULT now64(6)
) ENGINE = {{.Replicated}}ReplacingMergeTree(at)
ORDER BY (api, `partition`)
TTL toDateTime(at) + INTERVAL 1 HOUR DELETE WHERE reason = ''
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The latest pause or resumption of each partition. The audit log has the earlier ones.
CREATE TABLE IF NOT EXISTS partition_pauses (
    api LowCardinality(String),
    `partition` String,
    seq UInt64,
    time DateTime64(3, 'UTC') DEFAULT now64(3),
    paused Bool,
    actor String,
    note String
) ENGINE = {{.Replicated}}ReplacingMergeTree(seq)
ORDER BY (api, `partition`)
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
