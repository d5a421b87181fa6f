WITH splitByChar(',', {partitions:String}) AS wanted,
    CAST(splitByChar(',', {cursors:String}) AS Array(UUID)) AS cursors,
    transform(hex(partition), wanted, arrayEnumerate(wanted), toUInt32(0)) AS slot,
    cursors[slot] AS after
SELECT api, workload, partition, id, due_at, unauthorized FROM owed FINAL
WHERE created_at >= fromUnixTimestamp64Milli({from:Int64})
    AND NOT ended AND concat(api, ' ', workload) = {queues:String} AND slot > 0
    AND (created_at, id) > (UUIDv7ToDateTime(after, 'UTC'), after)
    AND due_at <= fromUnixTimestamp64Milli({dueBy:Int64}) AND unauthorized = {unauthorized:Bool}
ORDER BY created_at, id
LIMIT {each:UInt32} BY partition
LIMIT {limit:UInt32}
SETTINGS max_query_size = 67108864, max_block_size = 4096
