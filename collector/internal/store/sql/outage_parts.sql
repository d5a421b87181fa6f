{{- /* Each hour's part of each outage, as of now. Times are Unix milliseconds. */ -}}
SELECT hour, api, owner, began, greatest(began, toInt64(hour) * 1000) AS from_ms,
    if(ending = 2, greatest(through, toUnixTimestamp64Milli(now64(3))), through) AS to_ms,
    ending = 2 OR lapses > toUnixTimestamp64Milli(now64(3)) AS ongoing,
    cause, status, failures, affected, saved
FROM outage_hours FINAL
ARRAY JOIN began, through, lapses, ending, cause, status, failures, affected, saved
