-- Takes due calls, and hides them for a flight's life. The last of ARGV are how many calls may be taken beyond the windows,
-- and then each partition, with the most that it is to send. Returns for each how many it may send, and then the ids.
local spare_left = tonumber(ARGV[8])
local api, api_room, most = open_api()

local function take(line, lane, n, ids, seen)
  for _, id in ipairs(n > 0 and redis.call('ZRANGEBYSCORE', line.lanes[lane], '-inf', now, 'LIMIT', 0, n) or {}) do
    redis.call('ZADD', line.lanes[lane], now + life_ms, id)
    if not seen[id] then -- a restored call may be in two lanes
      seen[id], ids[#ids + 1] = true, id
    end
  end
end

local function lease(partition, wanted)
  local line, ids, seen = open_line(partition), {}, {}
  local urgent, others = allowance(line, api_room)
  urgent = math.max(math.min(urgent, wanted, most), 0)
  others = math.max(math.min(others, wanted - urgent, most - urgent), 0)
  if urgent + others == 0 then
    return {0} -- it keeps its turn
  end
  local spare = others > 0 and math.min(line.pace.spare or 0, spare_left) or 0
  take(line, URGENT, urgent, ids, seen)
  take(line, ORDINARY, others + spare, ids, seen)
  take(line, LOGIN, urgent + others + spare - #ids, ids, seen)

  local n = math.min(urgent + others, #ids)
  for i = 1, n do
    redis.call('ZADD', api_flights, clock + life_ms, ids[i])
    redis.call('ZADD', flights_key(partition), clock + life_ms, ids[i])
  end
  redis.call('PEXPIRE', flights_key(partition), KEEP_IDLE_MS + life_ms)
  api_room, agent_room, most, spare_left = api_room - n, agent_room - n, most - n, spare_left - (#ids - n)
  api.tokens, api.busy_at = (api.tokens or 1) - (rate > 0 and n or 0), clock
  line.room, line.urgent_room, line.pace.busy_at = line.room - n, line.urgent_room - n, clock
  save_pace(pace_key(partition), line.pace)
  close_line(line, line.room <= 0)
  table.insert(ids, 1, n)
  return ids
end

local reply = {}
for i = 9, #ARGV, 2 do
  reply[#reply + 1] = lease(ARGV[i], tonumber(ARGV[i + 1]))
end
save_pace(api_key, api)
return reply
