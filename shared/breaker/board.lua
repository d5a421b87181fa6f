-- What sync.lua and override.lua share. The keys are described in keys.go, and
-- ARGV[1] is a JSON request with `channel` and `fresh`, an unused epoch.
local BOARD, MACHINES, API_CHANGES, PARTITIONS, PARTITION_CHANGES = KEYS[1], KEYS[2], KEYS[3], KEYS[4], KEYS[5]
local PARTITION_MARK, MAX_SHARED, PARTITION_TTL = '\t', 20000, 600000
local request = cjson.decode(ARGV[1])
local clock = redis.call('TIME')
local now = tonumber(clock[1]) * 1000 + math.floor(tonumber(clock[2]) / 1000)

local head = redis.call('HMGET', BOARD, '#epoch', '#born', '#version', '#overrides', '#partitions')
local epoch, born, overrides = head[1], tonumber(head[2]), tonumber(head[4])
-- A board has a version, and a ring of its latest changes.
local apis = {views = BOARD, counter = '#version', version = tonumber(head[3]), ring = API_CHANGES, slots = 256}
local partitions = {views = PARTITIONS, counter = '#partitions', version = tonumber(head[5]), ring = PARTITION_CHANGES, slots = 4096}
-- news wakes the followers. It is a change that they can take as it is, or true if they must read.
local news = false
if not (epoch and born and apis.version and overrides) then
  epoch, born, apis.version, overrides, partitions.version, news = request.fresh, now, 0, 0, nil, true
  redis.call('DEL', BOARD, MACHINES)
  redis.call('HSET', BOARD, '#epoch', epoch, '#born', tostring(born), '#version', '0', '#overrides', '0')
end
if not partitions.version then
  partitions.version = 0
  redis.call('DEL', API_CHANGES, PARTITIONS, PARTITION_CHANGES)
  redis.call('HSET', BOARD, '#partitions', '0')
end

-- A field that is missing or unreadable starts afresh, so it cannot wedge the script.
local function fetch(key, field)
  local text = redis.call('HGET', key, field)
  if not text then return nil end
  local ok, value = pcall(cjson.decode, text)
  if ok and type(value) == 'table' then return value end
  return nil
end

local function of_partition(name) return string.find(name, PARTITION_MARK, 1, true) ~= nil end

local function quiet(v) return v.state == 'closed' and v.due == 0 end

-- A partition's machine has a key of its own, which expires. One that is made again
-- carries on from the board, or else from a generation that no trial can have had.
local function load(name, partition_key)
  local m = fetch(partition_key or MACHINES, partition_key and epoch or name)
  if not (m and m.gen and m.trials and m.run) then m = nil end
  if not partition_key then
    m = m or new_machine()
    return {name = name, m = m, shown = view(m), board = apis}
  end
  local shown = fetch(PARTITIONS, name)
  if not (shown and shown.gen and shown.since) then shown = view(new_machine()) end
  if not m and shown.state == 'closed' then
    m = reset({gen = partitions.version}, 'closed', 0)
  elseif not m then
    m = reset({gen = shown.gen - 1}, shown.state, shown.since)
  end
  return {name = name, m = m, shown = shown, board = partitions, key = partition_key}
end

-- Returns the stamp, name and view of a change, or 0 if the ring has lost it or never had it.
local function change(board, version)
  local text = redis.call('HGET', board.ring, tostring(version % board.slots)) or ''
  local found, stamp, name, shown = string.match(text, '^(%d+)\n(%d+)\n([^\n]*)\n(.*)$')
  if found and tonumber(found) == version then return tonumber(stamp), name, shown end
  return 0
end

local function show(b, after)
  local board, text = b.board, cjson.encode(after)
  if b.key and quiet(after) then
    redis.call('HDEL', board.views, b.name)
  else
    redis.call('HSET', board.views, b.name, text)
  end
  board.version = redis.call('HINCRBY', BOARD, board.counter, '1')
  redis.call('HSET', board.ring, tostring(board.version % board.slots), table.concat({board.version, now, b.name, text}, '\n'))
end

-- A lease that was only renewed is shown, but wakes nobody. Nor do a partition's trials, until they close it.
local function save(b)
  local before, after = b.shown, view(b.m)
  if b.key then
    if after.state == 'closed' then
      -- Agents know no generation of a closed partition, so this voids the failures of an earlier one.
      b.m.last_success, after.gen, after.since = math.max(b.m.last_success, after.since), 0, 0
    end
    redis.call('HSET', b.key, epoch, cjson.encode(b.m))
    redis.call('PEXPIRE', b.key, tostring(PARTITION_TTL))
  else
    redis.call('HSET', MACHINES, b.name, cjson.encode(b.m))
  end
  local changed = after.gen ~= before.gen or after.due ~= before.due or after.taken ~= before.taken
  if changed or after.lapse ~= before.lapse then show(b, after) end
  if changed and not b.key and not news then
    local last = apis.version - 1
    local from, to = {version = last, stamp = (change(apis, last))}, {version = apis.version, stamp = now}
    news = {epoch = epoch, from = from, to = to, name = b.name, view = after}
  elseif changed and (not b.key or before.state == 'closed' or after.state == 'closed') then
    news = true
  end
end

local function announce()
  if news then redis.call('PUBLISH', request.channel, news == true and '' or cjson.encode(news)) end
end
