-- Ends the rest of an API that has taken live writes, and the rests of their partitions. ARGV: those partitions.
if tonumber(redis.call('HGET', api_key, 'silent') or 0) > 0 then
  redis.call('HSET', api_key, 'silent', 0, 'strikes', 0, 'rest_until', 0)
end
if redis.call('EXISTS', resting) == 1 then
  for _, partition in ipairs(ARGV) do
    if redis.call('ZREM', resting, partition) == 1 then
      local pace = read_pace(pace_key(partition), 1)
      pace.strikes = 0
      wake(partition, pace)
      save_pace(pace_key(partition), pace)
    end
  end
end
return 1
