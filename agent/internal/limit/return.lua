-- Gives back a slot, by the rules of slots.giveBack. Run twice, it frees the slot once.
-- KEYS: the account's bookings; its returned slots.
-- ARGV: the interval; 1 for a retry; the slot.
local interval, retry, slot = tonumber(ARGV[1]), ARGV[2] == '1', tonumber(ARGV[3])
local saved = redis.call('HMGET', KEYS[1], 'next', 'live_next')
if not saved[1] or slot >= tonumber(saved[1]) then
  return 0
end
local next_slot = tonumber(saved[1])
if not retry then
  redis.call('HSET', KEYS[1], 'live_next', string.format('%.0f', tonumber(saved[2]) - interval))
end
if next_slot == slot + interval then
  redis.call('HSET', KEYS[1], 'next', ARGV[3])
else
  redis.call('ZADD', KEYS[2], ARGV[3], ARGV[3])
  redis.call('PEXPIRE', KEYS[2], string.format('%.0f', math.max(next_slot / 1000 - redis.call('TIME')[1] * 1000, 1)))
end
return 1
