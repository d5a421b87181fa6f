ALTER TABLE records ADD COLUMN IF NOT EXISTS place Int64 MATERIALIZED 0 COMMENT 'Where it stands among the calls of its order key';

ALTER TABLE facts
    ADD COLUMN IF NOT EXISTS order_key UUID MATERIALIZED defaultValueOfTypeName('UUID'),
    ADD COLUMN IF NOT EXISTS place Int64 MATERIALIZED 0;

-- The owed calls that have an order key, in their order. As in owed, one that has ended keeps a row until the table is compacted.
CREATE TABLE IF NOT EXISTS chains (
    order_key UUID,
    place Int64,
    id UUID,
    workload LowCardinality(String),
    facts UInt32,
    ended Bool,
    has_turn Bool,
    busy_until DateTime64(3, 'UTC') COMMENT 'It has ended, but until then an attempt may be on its way',
    noted_at DateTime('UTC') DEFAULT now('UTC')
) ENGINE = {{.Replicated}}ReplacingMergeTree(facts)
ORDER BY (order_key, place, id, workload)
SETTINGS index_granularity = 1024, min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The agents that mark calls in Redis. After Redis is emptied, these are the ones to wait for.
CREATE TABLE IF NOT EXISTS marking_agents (
    agent String,
    present Bool,
    at DateTime64(3, 'UTC') DEFAULT now64(3)
) ENGINE = {{.Replicated}}ReplacingMergeTree(at)
ORDER BY agent
TTL toDateTime(at) + INTERVAL 7 DAY DELETE WHERE NOT present
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
