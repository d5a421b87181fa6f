ALTER TABLE records ADD COLUMN IF NOT EXISTS parent_id Nullable(UUID) MATERIALIZED NULL COMMENT 'The call that this one is an edited copy of';

-- Edits that have been begun, so that one whose collector dies is finished or undone.
CREATE TABLE IF NOT EXISTS edits (
    child_id UUID,
    parent_id UUID,
    workload LowCardinality(String),
    ask_id UUID,
    single Bool,
    closed UInt8,
    noted_at DateTime('UTC') DEFAULT now()
) ENGINE = {{.Replicated}}ReplacingMergeTree(closed)
ORDER BY child_id
TTL noted_at + INTERVAL 1 DAY DELETE WHERE closed = 1
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;
