ALTER TABLE records
    ADD COLUMN IF NOT EXISTS named_endpoint String MATERIALIZED '' COMMENT 'Empty unless the policy named it' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS label_lines String MATERIALIZED '' COMMENT 'A line name=value for each, by name' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS field_lines String MATERIALIZED '' COMMENT 'Likewise' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS first_byte_us UInt64 MATERIALIZED 0 CODEC(T64, LZ4);

-- An origin has these for its call's retries, which any agent may send.
ALTER TABLE facts
    ADD COLUMN IF NOT EXISTS named_endpoint String MATERIALIZED '',
    ADD COLUMN IF NOT EXISTS label_lines String MATERIALIZED '';
