-- For minutes whose calls have passed retention: one sign a minute, which is down if most attempts failed or were refused.
INSERT INTO signs (api, minute, version, owner, troubled, seconds)
WITH
    toInt64(minute) * 1000 AS ms,
    sum(api_failures) AS failures,
    failures + sum(fast_fails) AS bad,
    sum(delivered + retries_delivered) AS ups,
    bad > ups AS down
SELECT api, minute, 2 * sum(attempts), max(owner), down,
    multiIf(down, [(toUInt32(minute), 1, 0, 0, ms, ms, ms + 59999, failures, bad, 0, 'unknown', 0, [0])],
        ups > 0, [(toUInt32(minute), 0, ms, ms, 0, 0, 0, 0, 0, 0, '', 0, [0])], [])
FROM rollups FINAL
WHERE NOT unlisted AND minute >= toDateTime({first:UInt32}) AND minute <= toDateTime({last:UInt32}) AND toUInt32(minute) IN {minutes:Array(UInt32)}
GROUP BY api, minute
