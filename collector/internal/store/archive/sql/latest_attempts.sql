-- The rollups say which minutes hold each API's latest attempts, and spare the APIs that had no failure in those.
WITH troubled AS (
    SELECT api, groupArray(minute) AS minutes
    FROM (
        SELECT api, minute, failures, unlisted, sum(sent) OVER (PARTITION BY api ORDER BY minute DESC) - sent AS newer
        FROM (
            SELECT api, minute, min(unlisted) AS unlisted, sum(attempts - fast_fails - forced_fails) AS sent,
                sent - sum(delivered + retries_delivered) AS failures
            FROM rollups FINAL WHERE minute >= toStartOfMinute(fromUnixTimestamp64Milli({from:Int64}))
            GROUP BY api, minute HAVING sent > 0
        )
    )
    WHERE newer < {each:UInt32}
    GROUP BY api HAVING sum(failures) >= {failures:UInt32}
    ORDER BY min(unlisted), sum(failures) DESC LIMIT {apis:UInt32}
)
SELECT api, started_at, method, status, outcome, cause, error, api_failure
FROM records
WHERE started_at >= (SELECT if(count() = 0, toDateTime('2100-01-01', 'UTC'), min(arrayMin(minutes))) FROM troubled)
    AND (api, toStartOfMinute(started_at)) IN (SELECT api, arrayJoin(minutes) FROM troubled)
    AND evidence = 2 AND cause NOT IN ('duplicate', 'replayed', 'caller_left')
    AND (status != 0 OR outcome = 'delivered' OR cause IN ('dns', 'connect', 'tls', 'timeout', 'reset'))
ORDER BY started_at DESC
LIMIT {each:UInt32} BY api
