-- Returns the epoch, whether it is whole, the time, when it was born, since when collectors have listened, and the agents.
-- ARGV: a fresh epoch; the epoch and the time of this collector's last run; an epoch that has been rebuilt, or nothing.
local DEAF = 5000000
local epoch = current(ARGV[1])
local tended = tonumber(redis.call('HGET', state, 'tended') or '0')
if epoch == ARGV[2] and tended < tonumber(ARGV[3]) then
  epoch = begin(ARGV[1])
end
if now - tended > DEAF then
  redis.call('HSET', state, 'resumed', digits(now))
end
redis.call('HSET', state, 'tended', digits(math.max(now, tended)))
if epoch == ARGV[4] then
  redis.call('ZADD', marks, 0, 'whole')
  redis.call('HSET', state, 'rebuilt', '1')
end

local since = redis.call('HMGET', state, 'born', 'resumed')
local reply = {epoch, tostring(whole()), digits(now), since[1], since[2]}
for _, item in ipairs(redis.call('HGETALL', agents)) do
  reply[#reply + 1] = item
end
return reply
