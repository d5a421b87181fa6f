SELECT id, time, actor, action, target, api, note, params, result, detail, owners FROM audit_log FINAL
WHERE %s
    AND ({actor:String} = '' OR lower(actor) = lower({actor:String}))
    AND ({action:String} = '' OR action = {action:String})
    AND ({api:String} = '' OR api = {api:String})
    AND ({partition:String} = '' OR has(splitByChar('&', params), concat('partition=', {partition:String})))
    AND ({target:String} = '' OR lower(target) = lower({target:String})
        OR action = 'payload_view' AND has(splitByChar(' ', detail), {target:String}) OR id IN (
        SELECT bulk_id FROM bulk_calls
        WHERE created_at = fromUnixTimestamp64Milli({created:Int64}) AND id = {call:UUID} AND result >= {queued:UInt8}))
    AND toUnixTimestamp64Micro(time) >= {from:Int64}
    AND ({open:Bool} OR toUnixTimestamp64Micro(time) < {to:Int64})
    AND (empty({after:UUID}) OR (time, id) < ((SELECT any(time) FROM audit WHERE id = {after:UUID}), {after:UUID}))
ORDER BY time DESC, id DESC
LIMIT {limit:UInt32}
SETTINGS select_sequential_consistency = 1
