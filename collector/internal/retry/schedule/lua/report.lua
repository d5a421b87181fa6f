-- Ends one partition's flights, and adjusts how many it may have at once: one more for each answer, and two fewer for each
-- failure. So it collapses within a round that mostly fails, and still grows for an API that fails now and then.
-- ARGV: the partition; ms of Retry-After; ms until its limit has room; then the claim, sign and age in ms of each flight.
local partition, retry_after, no_room = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local MOST_DOUBTFUL_STRIKES, MOST_API_STRIKES = 3, #RESTS_MS - 1
local flights, api, pace = flights_key(partition), read_pace(api_key, OPENING), read_pace(pace_key(partition), 1)

-- A window that is not being used does not grow, or a trickle would earn the right to a flood.
local landed = (#ARGV - 3) / 3
local earned = 2 * math.max(redis.call('ZCARD', flights), landed)
local api_earned = 2 * math.max(redis.call('ZCARD', api_flights), landed) + OPENING

local function unanswered(most, claimed_at)
  pace.window, api.window = math.max(pace.window - 2, 1), math.max(api.window - 2, OPENING)
  -- Only its first silence says anything of the other partitions.
  if pace.strikes == 0 then
    api.silent = (api.silent or 0) + 1
    if api.silent >= FIRST_CALLS then
      api.rest_until = strike(api, claimed_at, math.min(most, MOST_API_STRIKES)) or api.rest_until
    end
  end
  local rest_until = strike(pace, claimed_at, most)
  if rest_until then
    redis.call('ZADD', resting, rest_until, partition)
  end
end

for i = 4, #ARGV, 3 do
  local was_flying, sign, age = redis.call('ZREM', api_flights, ARGV[i]), ARGV[i + 1], tonumber(ARGV[i + 2])
  redis.call('ZREM', flights, ARGV[i])
  pace.busy_at, api.busy_at = clock, clock
  if sign == 'unsent' then
    api.tokens = (api.tokens or 1) + was_flying
  elseif sign == 'answered' then
    if pace.strikes > 0 then
      redis.call('ZREM', resting, partition)
    end
    answered(pace, age, earned, HANDFUL)
    answered(api, age, api_earned, OPENING)
    api.silent, api.rest_until = 0, 0
  elseif sign == 'refused' then
    pace.window, pace.answered_at, api.answered_at = math.max(pace.window - 2, pace.strikes == 0 and HANDFUL or 1), clock, clock
  else
    unanswered(sign == 'stranded' and #RESTS_MS or MOST_DOUBTFUL_STRIKES, clock - age)
  end
end
if retry_after > 0 then
  pace.window = 1
  redis.call('ZADD', throttled, 'GT', clock + retry_after, partition)
end
if no_room > 0 then
  pace.window = 1
  redis.call('ZREMRANGEBYSCORE', limited, '-inf', clock)
  redis.call('ZADD', limited, clock + no_room, partition)
  redis.call('PEXPIRE', limited, KEEP_IDLE_MS)
end

redis.call('ZREMRANGEBYSCORE', throttled, '-inf', clock)
redis.call('ZREMRANGEBYSCORE', resting, '-inf', clock - KEEP_MS)
redis.call('PEXPIRE', throttled, KEEP_MS)
redis.call('PEXPIRE', resting, KEEP_MS)
if landed > 0 then
  wake(partition, pace)
  save_pace(api_key, api)
end
save_pace(pace_key(partition), pace)
return 1
