-- The rules of a pace, which is how many retries may be in flight. Each partition has one, and the API has one over them all.
local HANDFUL = 4
-- An API's window is at least OPENING. Its last FIRST_CALLS places are for partitions with nothing in flight,
-- and it rests once that many partitions in a row have gone unanswered.
local OPENING, FIRST_CALLS = 32, 16
local LARGEST_WINDOW = 10000
local IDLE_MS, KEEP_IDLE_MS, KEEP_MS = 3000, 300000, 172800000
-- By strikes. A handful and then six single calls make ten, and after those only good news or a day ends the rest.
local RESTS_MS = {0, 3000, 15000, 75000, 375000, 1875000, 86400000}
local WAITS = 'waits:' -- begins a field for each workload whose line waits on the pace; its value is the line's turn

local function read_pace(key, window)
  local pace, saved = {window = window, strikes = 0, struck_at = 0, busy_at = 0}, redis.call('HGETALL', key)
  for i = 1, #saved, 2 do
    pace[saved[i]] = tonumber(saved[i + 1])
  end
  return pace
end

local function save_pace(key, pace)
  local fields = {}
  for name, value in pairs(pace) do
    fields[#fields + 1] = name
    fields[#fields + 1] = value
  end
  redis.call('HSET', key, unpack(fields))
  redis.call('PEXPIRE', key, (key == api_key or pace.strikes > 0) and KEEP_MS or KEEP_IDLE_MS)
end

-- Has the lines that wait on a partition's pace looked at again.
local function wake(partition, pace)
  for name, turn in pairs(pace) do
    if string.sub(name, 1, #WAITS) == WAITS then
      local workload = string.sub(name, #WAITS + 1)
      redis.call('ZADD', asked_key(workload), 'XX', 'LT', turn, partition)
      redis.call('ZADD', ready_key(workload), 'XX', 'LT', turn, partition)
      redis.call('HDEL', pace_key(partition), name)
      pace[name] = nil
    end
  end
end

-- Counts the flights, and returns whether the pace has been idle. Waiting on a slow batch is not that, since it is in flight.
local function count_flights(key, pace)
  redis.call('ZREMRANGEBYSCORE', key, '-inf', clock)
  local flying = redis.call('ZCARD', key)
  if flying == 0 then
    pace.first_at = clock
  end
  pace.first_at = pace.first_at or clock
  return flying, flying == 0 and clock - pace.busy_at > IDLE_MS
end

-- Reports whether there has been no answer for half as long again as one has lately taken.
local function overdue(pace)
  local silence = clock - math.max(pace.answered_at or 0, pace.first_at)
  return pace.latency ~= nil and silence > pace.latency + math.max(pace.latency / 2, 250)
end

-- An answer widens a window by one, up to what it has earned. But once answers take four times as long as they did
-- in a small window, and over a second, more in flight only lengthens a queue somewhere, and so it narrows.
local function answered(pace, age, earned, least)
  pace.latency = pace.latency and pace.latency + (age - pace.latency) / math.max(pace.window / 4, HANDFUL) or age
  pace.quickest = pace.window <= 2 * least and pace.latency or math.min(pace.quickest or age, pace.latency)
  if pace.latency > math.max(4 * pace.quickest, 1000) then
    pace.window = math.max(pace.window - 0.25, least)
  else
    pace.window = math.max(pace.window, math.min(pace.window + 1, earned, LARGEST_WINDOW), least)
  end
  pace.strikes, pace.answered_at = 0, clock
end

-- A strike is a round of calls that were sent and not answered. Returns the end of the rest that a new one earns.
local function strike(pace, claimed_at, most)
  if pace.strikes > 0 and claimed_at < pace.struck_at then
    return nil
  end
  local rank = math.min(pace.strikes + 1, most)
  pace.strikes, pace.struck_at = math.max(pace.strikes, rank), clock
  return clock + RESTS_MS[rank]
end

