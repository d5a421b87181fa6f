-- What sync.lua and override.lua share. The keys are described in keys.go, and
-- ARGV[1] is a JSON request with `channel` and `fresh`, an unused epoch.
local BOARD, MACHINES = KEYS[1], KEYS[2]
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000 + math.floor(tonumber(clock[2]) / 1000)

local head = redis.call('HMGET', BOARD, '#epoch', '#born', '#version', '#overrides')
local epoch, born, version, overrides = head[1], tonumber(head[2]), tonumber(head[3]), tonumber(head[4])
local news = false
if not (epoch and born and version and overrides) then
  epoch, born, version, overrides, news = request.fresh, now, 0, 0, true
  redis.call('DEL', BOARD, MACHINES)
  redis.call('HSET', BOARD, '#epoch', epoch, '#born', tostring(born), '#version', '0', '#overrides', '0')
end

-- A field that is missing or unreadable starts afresh, so it cannot wedge the script.
local function fetch(key, field)
  local text = redis.call('HGET', key, field)
  if not text then return nil end
  local ok, value = pcall(cjson.decode, text)
  if ok and type(value) == 'table' then return value end
  return nil
end

local function fetch_machine(api)
  local m = fetch(MACHINES, api)
  if m and m.gen and m.trials and m.run then return m end
  return new_machine()
end

-- A lease that was only renewed is shown, but wakes nobody.
local function save(api, m, before)
  redis.call('HSET', MACHINES, api, cjson.encode(m))
  local after = view(m)
  local changed = after.gen ~= before.gen or after.due ~= before.due or after.taken ~= before.taken
  if changed or after.lapse ~= before.lapse then
    redis.call('HSET', BOARD, api, cjson.encode(after))
    version = redis.call('HINCRBY', BOARD, '#version', '1')
  end
  news = news or changed
end

local function announce()
  if news then redis.call('PUBLISH', request.channel, tostring(version)) end
end
