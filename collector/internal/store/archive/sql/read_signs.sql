-- What each attempt says of its API. An answer is a sign of life, whatever it says of the request.
-- An echo shows only that trouble goes on: a breaker's refusal, or the repeat of a call that may itself cause its failure.
-- A stream that was cut was well until then.
-- The partitions that were called in a second, or else the agents, have one vote each.
INSERT INTO signs (api, minute, version, owner, troubled, accounts, seconds)
SELECT api, minute, version, last_owner, troubled, called,
    arrayFilter((s, i) -> i = 1 OR s.5 > 0 OR said[i - 1].5 > 0, said, arrayEnumerate(said))
FROM (
    SELECT api, toStartOfMinute(toDateTime(second, 'UTC')) AS minute, 2 * sum(s_attempts) + 1 AS version, max(s_owner) AS last_owner,
        max(sign.5) > 0 AS troubled, groupUniqArrayArray(9)(s_called) AS called,
        arraySort(s -> s.1, groupArrayIf(sign, sign.3 > 0 OR sign.5 > 0)) AS said
    FROM (
        SELECT api, second, sum(v_attempts) AS s_attempts, max(v_owner) AS s_owner, groupUniqArrayIf(9)(account, account != 0) AS s_called,
            (second, countIf(v_failures > v_ups) > countIf(v_ups > 0 AND v_ups >= v_failures),
                minIf(v_first_up, v_ups > 0), max(v_last_up), minIf(v_first_bad, v_first_bad > 0), max(v_last_bad), max(v_bad_until),
                sum(v_failures), sum(v_affected), sum(v_saved),
                argMax(v_cause, v_failures).1, argMax(v_cause, v_failures).2, groupUniqArrayIf(5)(account, v_failures > 0)) AS sign
        FROM (
            WITH
                toUnixTimestamp64Milli(started_at) AS ms,
                ms + if(cause = 'cut_body', 1000 * toInt64(least(intDiv(duration_us, 1000000), 600)), 0) AS bad_ms,
                cause IN ('duplicate', 'replayed', 'edited') AS unsent,
                cause = 'breaker_open' OR api_failure AND (attempt > 0 OR sdk_retry OR duplicate_of IS NOT NULL) AS echo,
                api_failure AND NOT echo AND NOT unsent AS failure,
                NOT api_failure AND NOT unsent AND (status != 0 OR outcome = 'delivered') AS up,
                attempt = 0 AND (api_failure OR cause = 'breaker_open') AS affected
            SELECT api, toUInt32(intDiv(ms, 1000)) AS second, if(partition = '', toUInt32(0), bitOr(xxHash32(partition), 1)) AS account,
                count() AS v_attempts, max(owner) AS v_owner, countIf(up) AS v_ups, countIf(failure) AS v_failures,
                minIf(ms, up) AS v_first_up, maxIf(ms, up) AS v_last_up,
                minIf(bad_ms, failure OR echo) AS v_first_bad, maxIf(bad_ms, failure OR echo) AS v_last_bad,
                maxIf(ms + toInt64(least(intDiv(duration_us, 1000), 600000)), failure OR echo) AS v_bad_until,
                argMinIf((toString(cause), status), ms, failure) AS v_cause,
                countIf(affected) AS v_affected,
                countIf(affected AND outcome != 'delivered' AND id IN (
                    SELECT id FROM call_states FINAL
                    WHERE created_at >= toDateTime64({first:UInt32}, 3) - 60 AND created_at < toDateTime64({last:UInt32} + 120, 3) AND state = 'success'
                )) AS v_saved
            FROM records FINAL
            WHERE evidence = 2 AND NOT unlisted
                AND started_at >= toDateTime64({first:UInt32}, 3) AND started_at < toDateTime64({last:UInt32} + 60, 3)
                AND toUInt32(toStartOfMinute(started_at)) IN {minutes:Array(UInt32)}
            GROUP BY api, second, account, if(partition = '', agent, '')
        )
        GROUP BY api, second
    )
    GROUP BY api, minute
)
SETTINGS use_skip_indexes_if_final = 1
