-- What offering and leasing a queue's calls have in common.
-- ARGV: the workload; the room in its agents; how much of that is kept for handfuls; the rate a second (0 is unlimited);
-- ms of it that may be saved up; now (the collector's ms, as the scores of calls and turns are); a flight's life in ms.
local workload, agent_room, kept_room, rate = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local burst_ms, now, life_ms = tonumber(ARGV[5]), tonumber(ARGV[6]), tonumber(ARGV[7])
local HEAD_START_MS, RAMP_MS, RAMP_FLOOR = 3000, 10000, 0.1
-- A landing wakes a line whose window is full. This is for flights that run out, and for the end of a head start.
local RECHECK_MS = 500

-- Returns the API's pace, how many more flights it has room for, and how many calls its rate and the agents allow.
local function open_api()
  local api = read_pace(api_key, OPENING)
  local flying, idle = count_flights(api_flights, api)
  if idle then
    api.window, api.ramp_from = OPENING, clock
  elseif overdue(api) then
    api.window = math.min(api.window, math.max(flying + FIRST_CALLS, OPENING))
  end
  local window, most = math.floor(api.window), agent_room
  if api.strikes > 0 then
    window = clock < (api.rest_until or 0) and 0 or 1
  end
  api.ramp_from = api.ramp_from or clock
  if rate > 0 then
    local share = RAMP_FLOOR + (1 - RAMP_FLOOR) * math.min((clock - api.ramp_from) / RAMP_MS, 1)
    local ramped = math.max(rate * share, math.min(rate, 1))
    api.tokens = math.min((api.tokens or 1) + math.max(clock - (api.at or 0), 0) / 1000 * ramped, 1 + ramped * burst_ms / 1000)
    api.at, most = clock, math.min(most, math.floor(api.tokens))
  end
  return api, window - flying, most
end

-- Returns one partition's line as it stands, with how many more flights its own pace has room for.
local function open_line(partition)
  local pace, lanes = read_pace(pace_key(partition), 1), lane_keys(workload, partition)
  local flying, idle = count_flights(flights_key(partition), pace)
  if idle then -- what an API took before a rest says nothing of it now
    pace.window, pace.spare = 1, 0
  elseif overdue(pace) then
    pace.window = math.min(pace.window, math.max(flying, HANDFUL))
  end
  -- The first call goes alone, in case it draws a Retry-After, but a slow one does not hold up the others for long.
  local window = math.floor(pace.window)
  if pace.strikes == 0 and clock - pace.first_at > HEAD_START_MS then
    window = math.max(window, HANDFUL)
  end
  local line = {
    partition = partition, pace = pace, lanes = lanes, flying = flying, due = {},
    held_ms = math.max(score(throttled, partition), score(resting, partition), score(limited, partition)) - clock,
    room = window - flying, urgent_room = math.max(window, 2 * HANDFUL) - flying,
  }
  for lane, key in ipairs(lanes) do
    line.due[lane] = redis.call('ZCOUNT', key, '-inf', now)
  end
  return line
end

-- Returns how many urgent calls a line may send, and how many others. What it takes leaves the other partitions some room.
local function allowance(line, api_room)
  local urgent = math.max(math.min(line.due[URGENT], line.urgent_room), 0)
  local flying = line.flying + urgent
  local in_api = math.max(api_room - urgent - FIRST_CALLS, flying == 0 and math.min(api_room, 1) or 0)
  local in_agents = math.max(agent_room - urgent - kept_room, HANDFUL - flying)
  local others = math.min(line.due[ORDINARY] + line.due[LOGIN], line.room - urgent, in_api, in_agents)
  return urgent, line.held_ms > 0 and 0 or math.max(others, 0)
end

-- Sends a line to the back, for as long as it has nothing due or its own pace holds it, or it is full.
local function close_line(line, full)
  local wait = line.held_ms > 0 and line.held_ms or full and RECHECK_MS or 0
  local urgent_wait = line.urgent_room <= 0 and RECHECK_MS or 0
  local other = math.min(earliest(line.lanes[ORDINARY]), earliest(line.lanes[LOGIN]))
  set_turn(asked_key(workload), line.partition, math.max(earliest(line.lanes[URGENT]), now + urgent_wait), 'CH')
  set_turn(ready_key(workload), line.partition, math.max(other, now + wait), 'CH')
  if wait + urgent_wait > 0 then
    line.pace[WAITS .. workload] = now
    save_pace(pace_key(line.partition), line.pace)
  end
end

