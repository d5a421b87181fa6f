SELECT api, workload, owner, method, address, shape, calls, answered, slowest, some, lane_calls
FROM (
    SELECT *,
        toInt64(sum(calls) OVER (PARTITION BY api, workload)) AS lane_calls,
        row_number() OVER (PARTITION BY api, workload, origin ORDER BY calls DESC, address, method) AS place
    FROM (
        WITH splitByChar('/', url) AS parts
        SELECT api, workload, owner, method,
            arrayStringConcat(arraySlice(parts, 1, 3), '/') AS origin,
            -- Dots and empty segments move the rest of a path, so such a one is kept whole.
            if(match(url, '[^:]//|/([.]|%2[eE])'), url, arrayStringConcat(arraySlice(parts, 1, 3 + {depth:UInt32}), '/')) AS prefix,
            $endpoint AS shape,
            min(url) AS address,
            toInt64(uniqExact(id)) AS calls,
            toInt64(uniqExactIf(id, timed)) AS answered,
            toInt64(maxIf(duration_us, timed)) AS slowest,
            arraySlice(groupArray(100)(id), 1, {some:UInt32}) AS some
        FROM (
            SELECT id, api, workload, owner, method, duration_us, left(cutQueryStringAndFragment(records.url), 2048) AS url,
                outcome = 'delivered' AND method != 'CONNECT' AND status != 101 AS timed,
                '' AS named_endpoint -- its path is wanted, whatever a policy has called it
            FROM records
            WHERE created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64})
                AND attempt = 0 AND $among
                AND cityHash64(id) % transform(concat(api, ' ', workload), splitByChar(char(10), {queues:String}), {strides:Array(UInt64)}, toUInt64(1)) = 0
            LIMIT {most:UInt32}
        )
        GROUP BY api, workload, owner, method, origin, prefix, shape
    )
)
-- Every origin gets its first route before any gets a second.
ORDER BY place, calls DESC, api, workload, address
LIMIT {routes:UInt32}
SETTINGS max_rows_to_read = $scan, read_overflow_mode = 'break'
