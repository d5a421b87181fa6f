-- Comes before each script. Times are microseconds by Redis's clock.
local marks, holders, agents, state = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local function digits(n) return string.format('%.0f', n) end
local function whole() return redis.call('ZSCORE', marks, 'whole') and 1 or 0 end

local function begin(fresh)
  redis.call('ZREM', marks, 'whole')
  redis.call('HSET', state, 'epoch', fresh, 'born', digits(now), 'resumed', digits(now), 'rebuilt', '0')
  return fresh
end

-- Returns the epoch, which is a fresh one if Redis has lost the state or the marks.
local function current(fresh)
  redis.call('HDEL', state, '') -- a script that has written may go on in a full Redis
  local saved = redis.call('HMGET', state, 'epoch', 'rebuilt')
  if not saved[1] or saved[2] == '1' and whole() == 0 then
    return begin(fresh)
  end
  return saved[1]
end

-- The value is 16 bytes of content, and the place since which it has been so. A full Redis forgets it, rather than keep a wrong one.
local function noteLatest(key, content, place, ...)
  local value = redis.call('GET', key)
  if not value or string.sub(value, 1, 16) ~= content and place >= tonumber(string.sub(value, 17)) then
    value = content .. digits(place)
  end
  if redis.pcall('SET', key, value, ...).err then
    redis.call('DEL', key)
  end
end

