-- Replaces the flights of one partition's leased calls with those of their claims or, with none leased, renews claims' flights.
-- ARGV: the partition; a flight's life in ms; how many of the leased were dropped; how many were leased; their ids; the claims' ids.
local partition, life_ms, dropped, leased = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local flights, refund = flights_key(partition), 0

for i = 5, #ARGV do
  if i <= 4 + leased then
    refund = refund + redis.call('ZREM', api_flights, ARGV[i])
    redis.call('ZREM', flights, ARGV[i])
  elseif leased > 0 then
    refund = refund - 1
    redis.call('ZADD', api_flights, clock + life_ms, ARGV[i])
    redis.call('ZADD', flights, clock + life_ms, ARGV[i])
  else
    redis.call('ZADD', api_flights, 'XX', clock + life_ms, ARGV[i])
    redis.call('ZADD', flights, 'XX', clock + life_ms, ARGV[i])
  end
end
redis.call('PEXPIRE', flights, KEEP_IDLE_MS + life_ms)
if leased == 0 then
  return 1
end

local pace = read_pace(pace_key(partition), 1)
-- Calls that end unsent say nothing of the API, and so cannot widen the window. They widen what is read beyond it.
pace.busy_at, pace.spare = clock, 2 * dropped
if refund > 0 then
  wake(partition, pace)
end
save_pace(pace_key(partition), pace)
if redis.call('EXISTS', api_key) == 1 then
  redis.call('HSET', api_key, 'busy_at', clock)
  redis.call('HINCRBYFLOAT', api_key, 'tokens', math.max(refund, 0))
end
return 1
