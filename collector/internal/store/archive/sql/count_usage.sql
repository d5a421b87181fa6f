WITH arrayPopBack(splitByChar(char(10), field_lines)) AS lines,
    arrayFilter(line -> match(line, '^[^=]*=-?(0|[1-9][0-9]{0,14})([.][0-9]+)?([eE][-+]?[0-9][0-9]?)?$'), lines) AS numbers,
    attempt = 0 AND first_byte_us > 0 AS is_timed
SELECT toUInt32(toStartOfMinute(started_at)) AS minute, api, workload, max(owner), method, $endpoint AS endpoint,
    label_lines, arrayStringConcat(arrayMap(line -> concat(line, char(10)), arrayFilter(line -> NOT has(numbers, line), lines))) AS words,
    sumMap(mapApply((name, value) -> (name, toFloat64OrZero(value)), $numbers)),
    countIf(attempt = 0),
    countIf(attempt = 0 AND outcome = 'delivered' AND NOT api_failure),
    countIf(attempt = 0 AND api_failure),
    countIf(attempt > 0),
    countIf(is_timed), sumIf(duration_us, is_timed), sumIf(first_byte_us, is_timed)
FROM records FINAL
WHERE evidence = 2
    AND started_at >= toDateTime64({first:UInt32}, 3) AND started_at < toDateTime64({last:UInt32} + 60, 3)
    AND minute IN {periods:Array(UInt32)}
GROUP BY minute, api, workload, method, endpoint, label_lines, words
ORDER BY minute, api, workload
-- Repeats of a reported row are identical, so the index cannot hide a newer version. A label may have a value for every call.
SETTINGS use_skip_indexes_if_final = 1, max_threads = 2, max_bytes_before_external_group_by = 268435456, max_bytes_before_external_sort = 268435456
