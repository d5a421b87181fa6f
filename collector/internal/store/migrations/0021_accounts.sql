ALTER TABLE records
    ADD COLUMN IF NOT EXISTS partition String MATERIALIZED '' COMMENT 'The account, by partition_by' CODEC(ZSTD(1)),
    ADD COLUMN IF NOT EXISTS order_key UUID MATERIALIZED defaultValueOfTypeName('UUID') COMMENT 'A keyed hash of what order_by selects';
