-- What happened round an incident. Trials are left out, and so is looking at payloads.
SELECT time, kind, what, detail, actor FROM (
    SELECT time, 'breaker' AS kind, to_state AS what, reason AS detail, '' AS actor FROM breaker_events
    WHERE api = {api:String} AND scope = 'fleet' AND breaker_events.actor = '' AND reason NOT IN ('cooldown_over', 'trial_failed')
    UNION ALL
    SELECT time, 'health', state, detail, '' FROM health_events WHERE api = {api:String} AND kind = 'check' AND 'unhealthy' IN (state, previous)
    UNION ALL
    SELECT time, 'alert', toString(event), message, '' FROM alerts FINAL WHERE api = {api:String} AND notEmpty(receivers)
    UNION ALL
    SELECT time, 'act', action, note, actor FROM audit WHERE api = {api:String} AND action != 'payload_view' AND result NOT IN ('refused', 'error')
)
WHERE time >= fromUnixTimestamp64Milli({from:Int64}) AND time < fromUnixTimestamp64Milli({to:Int64})
ORDER BY time LIMIT {limit:UInt32}
