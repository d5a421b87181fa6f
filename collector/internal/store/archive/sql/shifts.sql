-- The changes of each API's shared breaker and of its health, led by the last of each before the period.
SELECT api, time, shift FROM (
    SELECT api, time, toInt64(generation) AS seq, 'breaker' AS kind,
        multiIf(forced AND to_state = 'open', 'forced', to_state != 'closed', 'tripped', reason = 'trials_passed', 'passed', 'reset') AS shift
    FROM breaker_transitions WHERE scope = 'fleet'
    UNION ALL
    SELECT api, time, toInt64(seq), 'health', toString(state) FROM health_changes WHERE health_changes.kind = 'check'
)
WHERE time < fromUnixTimestamp64Milli({to:Int64})
ORDER BY time DESC, seq DESC
LIMIT 1 BY api, kind, if(time < fromUnixTimestamp64Milli({from:Int64}), (0, 0), (toUnixTimestamp64Milli(time), seq))
