SELECT api, method, $endpoint AS shape, toInt64(uniqExact(id)) AS calls, any(url)
FROM (
    SELECT id, api, method, url, named_endpoint FROM records
    WHERE created_at >= fromUnixTimestamp64Milli({from:Int64}) AND created_at < fromUnixTimestamp64Milli({to:Int64})
        AND attempt = 0 AND api IN splitByChar(' ', {apis:String}) AND (unlisted OR $scoped)
    ORDER BY created_at DESC LIMIT {sample:UInt32}
)
GROUP BY api, method, shape
ORDER BY calls DESC, shape, method
LIMIT {each:UInt32} BY api
