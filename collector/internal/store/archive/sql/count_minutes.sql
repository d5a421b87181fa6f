INSERT INTO rollups (minute, api, workload, owner, unlisted, attempts, calls, delivered, api_failures, fast_fails, forced_fails,
    would_refuse, retries, retries_delivered, request_bytes, response_bytes, latency)
SELECT
    toStartOfMinute(started_at) AS minute, api, workload, max(owner), min(unlisted),
    count(),
    countIf(attempt = 0),
    countIf(attempt = 0 AND outcome = 'delivered' AND cause != 'cut_body'),
    countIf(attempt = 0 AND api_failure),
    countIf(attempt = 0 AND cause = 'breaker_open'),
    countIf(attempt = 0 AND cause = 'forced_open'),
    countIf(attempt = 0 AND would_refuse),
    countIf(attempt > 0),
    countIf(attempt > 0 AND outcome = 'delivered' AND cause != 'cut_body'),
    sum(request_size),
    sum(response_size),
    -- A tunnel lasts as long as its connection, which says nothing of the API's speed.
    quantilesBFloat16StateIf(0.5, 0.95, 0.99)(toFloat32(duration_us / 1000), attempt = 0 AND outcome != 'not_sent' AND method != 'CONNECT')
FROM records FINAL
WHERE evidence = 2
    AND started_at >= toDateTime64({first:UInt32}, 3) AND started_at < toDateTime64({last:UInt32} + 60, 3)
    AND toUInt32(toStartOfMinute(started_at)) IN {minutes:Array(UInt32)}
GROUP BY minute, api, workload
-- Repeats of a reported row are identical, so the index cannot hide a newer version.
SETTINGS use_skip_indexes_if_final = 1
