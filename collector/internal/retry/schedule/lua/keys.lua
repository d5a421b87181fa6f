-- Begins every script. KEYS[1] is the API's pace; its other keys have the same hash tag, and are named here.
local api_key = KEYS[1]
local prefix = string.sub(api_key, 1, -#'bucket' - 1)
local api_flights = prefix .. 'flights'
-- Partitions, by when their Retry-After or their rest ends, or their limit has room.
local throttled, resting, limited = prefix .. 'throttled', prefix .. 'resting', prefix .. 'limited'
local URGENT, ORDINARY, LOGIN = 1, 2, 3

redis.call('ZREM', api_flights, '') -- lets the rest go on while Redis is full
local time = redis.call('TIME')
local clock = time[1] * 1000 + math.floor(time[2] / 1000)

local function pace_key(partition) return prefix .. 'pace:' .. partition end
local function flights_key(partition) return prefix .. 'flights:' .. partition end

-- A queue's partitions, by when each is next to be looked at: for its urgent lane, and for the others.
local function asked_key(workload) return prefix .. 'asked:' .. workload end
local function ready_key(workload) return prefix .. 'ready:' .. workload end
-- Those that a gate holds, which are in neither.
local function parked_key(workload) return prefix .. 'parked:' .. workload end

local function lane_keys(workload, partition)
  local line = partition == '' and workload or workload .. '\n' .. partition
  return {prefix .. 'urgent:' .. line, prefix .. 'queue:' .. line, prefix .. 'login:' .. line}
end

local function score(key, member) return tonumber(redis.call('ZSCORE', key, member) or 0) end

local function earliest(key)
  return tonumber(redis.call('ZRANGE', key, 0, 0, 'WITHSCORES')[2] or '') or math.huge
end

-- Gives a partition its turn in a set, or takes it out if it has no call. How is a flag of ZADD.
local function set_turn(key, partition, at, how)
  if at == math.huge then
    redis.call('ZREM', key, partition)
  else
    redis.call('ZADD', key, how, at, partition)
  end
end

-- Has a partition looked at when its first call is due, behind those that are waiting already.
local function enlist(workload, partition, now, how)
  local lanes = lane_keys(workload, partition)
  local urgent, other = earliest(lanes[URGENT]), math.min(earliest(lanes[ORDINARY]), earliest(lanes[LOGIN]))
  if math.min(urgent, other) == math.huge then
    redis.call('SREM', parked_key(workload), partition)
  elseif redis.call('SISMEMBER', parked_key(workload), partition) == 1 then
    return
  end
  set_turn(asked_key(workload), partition, math.max(urgent, now), how)
  set_turn(ready_key(workload), partition, math.max(other, now), how)
end

local function line_count(workload)
  return redis.call('ZCARD', ready_key(workload)) + redis.call('SCARD', parked_key(workload))
end

-- A partition's lanes hold its share of what the queue may have, or more while it is being drained.
local function lane_size(partition, lines, largest, smallest, queue_size)
  local window = tonumber(redis.call('HGET', pace_key(partition), 'window') or 0)
  return math.min(math.max(math.floor(queue_size / math.max(lines, 1)), math.floor(4 * window), smallest), largest)
end

