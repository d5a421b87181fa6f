-- Before a retry, its twins and the newer writes to its resource are found without reading the traffic round them.
ALTER TABLE records
    ADD INDEX IF NOT EXISTS by_content content TYPE bloom_filter(0.001) GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_operation operation TYPE bloom_filter(0.001) GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_first assumeNotNull(duplicate_of) TYPE bloom_filter(0.001) GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_resource resource TYPE bloom_filter(0.001) GRANULARITY 1;
