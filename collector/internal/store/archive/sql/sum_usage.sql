SELECT toUInt32(intDiv(toUInt32(period), $span) * $span) AS span, api, workload, max(owner), method, endpoint,
    arrayStringConcat(arrayMap((name, value) -> concat(name, '=', value, char(10)), mapKeys(labels), mapValues(labels))) AS label_lines,
    arrayStringConcat(arrayMap((name, value) -> concat(name, '=', value, char(10)), mapKeys(fields), mapValues(fields))) AS words,
    sumMap(CAST(totals, 'Map(String, Float64)')),
    sum(calls), sum(succeeded), sum(api_failures), sum(retries), sum(timed), sum(duration_us), sum(first_byte_us)
FROM ($parts)
WHERE period >= toDateTime({first:UInt32}) AND period < toDateTime({last:UInt32} + $span) AND span IN {periods:Array(UInt32)}
GROUP BY span, api, workload, method, endpoint, label_lines, words
ORDER BY span, api, workload
SETTINGS select_sequential_consistency = 1, max_threads = 2, max_bytes_before_external_group_by = 268435456, max_bytes_before_external_sort = 268435456
