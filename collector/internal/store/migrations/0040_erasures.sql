CREATE TABLE IF NOT EXISTS erasures (
    id UUID COMMENT 'Also the id of its audit entry',
    version UInt64 COMMENT 'The phase, and then a count of updates',
    phase UInt8 COMMENT '0 searching, 1 removing, 2 purging, 3 done, 4 previewed, 5 refused',
    created_at DateTime64(3, 'UTC'),
    updated_at DateTime64(3, 'UTC'),
    actor String,
    note String,
    dry_run Bool,
    allow_many Bool,
    sealed String COMMENT 'The value, until the job ends',
    cursor UUID,
    removed_at DateTime64(3, 'UTC'),
    trouble String,
    total UInt64,
    searched UInt64,
    matched UInt64,
    owed UInt64,
    undelivered UInt64,
    unreadable UInt64,
    texts UInt64,
    labelled Bool,
    sample Array(UUID),
    joined UInt64,
    joined_sample Array(UUID)
) ENGINE = {{.Replicated}}ReplacingMergeTree(version)
ORDER BY id
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

-- The calls that an erasure has found. Once it begins to remove them, these are their tombstones.
CREATE TABLE IF NOT EXISTS erasure_calls (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    erasure_id UUID
) ENGINE = {{.Replicated}}ReplacingMergeTree
ORDER BY (created_at, id, workload, erasure_id)
SETTINGS index_granularity = 1024, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;
