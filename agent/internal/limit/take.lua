-- Books a call's slot, by the rules of slots.take. Times are in microseconds.
-- KEYS: the account's bookings; its returned slots.
-- ARGV: the interval; the lead; 1 for a retry; the patience; the horizon; how far ahead the agent knows slots to be booked.
-- Returns 1 if granted; the slot; the pause; how long until there is room.
local interval, lead, retry = tonumber(ARGV[1]), tonumber(ARGV[2]), ARGV[3] == '1'
local patience, horizon, booked = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])

local function whole(n) return string.format('%.0f', n) end
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local saved = redis.call('HMGET', KEYS[1], 'next', 'live_next', 'recall', 'interval')
local next_slot, live_next, recall = tonumber(saved[1] or 0), tonumber(saved[2] or 0), tonumber(saved[3] or 0)
local old_interval = tonumber(saved[4] or interval)
if old_interval > interval then -- the limit was raised, and what is owed is paid at the new rate
  next_slot, live_next, recall = now + math.floor((next_slot - now) * interval / old_interval), 0, 0
  redis.call('DEL', KEYS[2])
end
if next_slot < now and booked > 0 then -- Redis was away, or has been emptied
  next_slot, live_next = now + booked + lead + interval, now + booked + lead + interval
end

local function save()
  redis.call('HSET', KEYS[1], 'next', whole(next_slot), 'live_next', whole(live_next), 'recall', whole(recall), 'interval', ARGV[1])
  redis.call('PEXPIRE', KEYS[1], whole(math.max(next_slot - now, recall - now, 0) / 1000 + 1000))
end

redis.call('ZREMRANGEBYSCORE', KEYS[2], '-inf', whole(now - 1))
local returned = redis.call('ZRANGE', KEYS[2], 0, 0)[1]
local slot = returned and tonumber(returned) or math.max(next_slot, now)
local pause = math.max(slot - lead - now, 0)

if retry then
  local near = slot - horizon - now
  if near > patience then
    return {0, 0, 0, near}
  elseif near > 0 then
    pause = math.max(near, recall - now)
    if pause <= patience then
      recall = now + pause + interval
      save()
    end
    return {0, 0, math.min(pause, patience), near}
  end
else
  local made_late = live_next - lead - now <= patience and pause <= patience + horizon + interval
  if pause > patience and not made_late then
    return {0, 0, 0, pause}
  end
  pause, live_next = math.min(pause, patience), math.max(live_next, now) + interval
end
if returned then
  redis.call('ZREM', KEYS[2], returned)
else
  next_slot = slot + interval
end
save()
return {1, slot, pause, 0}
