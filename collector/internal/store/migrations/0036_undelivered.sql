-- The writes that wait for a person, so that counting them costs nothing for the calls that are only remembered.
-- The views below note each call that may be one, with an even version. The collector checks the note against the
-- call as it stands, and replaces it with the next odd version. A call that has been dealt with keeps a row, which
-- hides its earlier ones, until the table is compacted. No row holds any of a call's content.
CREATE TABLE IF NOT EXISTS undelivered (
    created_at DateTime64(3, 'UTC') CODEC(Delta, LZ4),
    id UUID,
    workload LowCardinality(String),
    version UInt64 COMMENT 'Twice the number of facts folded, and one more once it is checked',
    ended Bool COMMENT 'It does not wait for a person',
    api LowCardinality(String),
    reason LowCardinality(String),
    status UInt16,
    method LowCardinality(String),
    endpoint_hash UInt64,
    retryable Bool,
    noted_at DateTime('UTC') DEFAULT now()
) ENGINE = {{.Replicated}}ReplacingMergeTree(version)
ORDER BY (created_at, id, workload)
SETTINGS min_bytes_for_wide_part = 67108864, fsync_after_insert = 1, fsync_part_directory = 1, old_parts_lifetime = 60;

{{define "live note" -}}
SELECT created_at, id, workload, toUInt64(0) AS version, false AS ended, now('UTC') AS noted_at FROM records
WHERE attempt = 0 AND state IN ('failed', 'maxed_out', 'skipped') AND method NOT IN ('GET', 'HEAD', 'OPTIONS', 'TRACE', 'CONNECT')
{{- end -}}

{{- /* A promise's first state follows no note, so it has none to hide. */ -}}
{{define "state note" -}}
SELECT created_at, id, workload, toUInt64(2 * facts) AS version, toBool(state NOT IN ('failed', 'maxed_out', 'skipped')) AS ended, now('UTC') AS noted_at
FROM call_states WHERE facts > 1 OR state != 'retrying'
{{- end -}}

CREATE MATERIALIZED VIEW IF NOT EXISTS undelivered_live_feed TO undelivered AS {{template "live note"}};
CREATE MATERIALIZED VIEW IF NOT EXISTS undelivered_state_feed TO undelivered AS {{template "state note"}};

INSERT INTO undelivered (created_at, id, workload, version, ended, noted_at) {{template "state note"}};
INSERT INTO undelivered (created_at, id, workload, version, ended, noted_at) {{template "live note"}};
