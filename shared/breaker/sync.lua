-- Applies one agent's steps, and returns what has changed since the caller last read.
-- Safe to run twice: counts carry a sequence number, and trials an id.
local LOG, PARTITION_LOG, REPORTER = KEYS[6], KEYS[7], KEYS[8]
local MAX_LOG, REPORTER_TTL, CENSUS_TTL = 10000, 600000, 3000

-- Another agent's well partitions may include all that fail here. The rest must still match them.
local function outvoted(m, census)
  local best = m.census
  if not best or best.by == request.reporter or census.well > best.well or now > best.at + CENSUS_TTL then
    best = {by = request.reporter, well = census.well, at = now}
    m.census = best
  end
  return best.by ~= request.reporter and best.well - census.failing >= math.max(census.failing, census.well)
end

local function take_counts(b, step, reporter)
  local by = fetch(reporter, step.name) or {id = request.reporter, seq = 0, gen = -1}
  if request.seq <= by.seq then return end
  by.seq = request.seq
  count(b.m, step.rules, now, b.key and step.gen == 0 and b.m.gen or step.gen, by, step.counts)
  redis.call('HSET', reporter, step.name, cjson.encode(by))
  redis.call('PEXPIRE', reporter, tostring(REPORTER_TTL))
end

-- A partition's log has only the start and end of each time open.
local function log_moves(b)
  local log = b.key and PARTITION_LOG or LOG
  for _, transition in ipairs(moved) do
    transition.api, transition.epoch = b.name, epoch
    if not b.key or transition.from == 'closed' or transition.to == 'closed' then
      if redis.call('RPUSH', log, cjson.encode(transition)) > MAX_LOG then redis.call('LPOP', log) end
    end
  end
  moved = {}
end

local same_epoch = request.epoch == epoch
local granted, next_key = 0, 9
for _, step in ipairs(request.steps or {}) do
  local partition_key, reporter = nil, REPORTER
  if of_partition(step.name) then
    partition_key, reporter, next_key = KEYS[next_key], KEYS[next_key + 1], next_key + 2
  end
  local b = load(step.name, partition_key)
  local m, r = b.m, step.rules

  if step.census and outvoted(m, step.census) and step.counts then step.counts.run, step.counts.failures = 0, 0 end
  if same_epoch and step.counts then take_counts(b, step, reporter) end
  if step.forget then
    if same_epoch and m.state ~= 'closed' and step.gen == m.gen then move(m, 'closed', 'forgotten', now) end
    if m.state == 'closed' then reset(m, 'closed', now) end
  elseif not (b.key and quiet(b.shown)) or redis.call('HLEN', PARTITIONS) < MAX_SHARED then
    decide(m, r, now)
  end
  if same_epoch then
    for _, verdict in ipairs(step.verdicts or {}) do judge(m, r, now, verdict) end
  end
  for _, id in ipairs(step.renew or {}) do renew(m, r, now, id) end
  if step.ask and ask(m, r, now, step.ask) then granted = m.gen end
  save(b)
  log_moves(b)
end
announce()

-- Returns nil unless the ring leads all the way from what the caller knows.
local function changes_since(board, known)
  local behind = board.version - known.version
  if request.known ~= epoch or behind < 0 or behind >= board.slots then return nil end
  if behind > 0 and change(board, known.version) ~= known.stamp then return nil end
  local items, stamp = {}, known.stamp
  for version = known.version + 1, board.version do
    local name, shown
    stamp, name, shown = change(board, version)
    if not name then return nil end
    items[#items + 1] = name
    items[#items + 1] = shown
  end
  return items, stamp
end

local reply = {''}
local function update(board, known)
  local items, stamp = changes_since(board, known)
  local whole = not items
  if whole then items, stamp = redis.call('HGETALL', board.views), change(board, board.version) end
  for _, item in ipairs(items) do reply[#reply + 1] = item end
  return {version = board.version, stamp = stamp, whole = whole, items = #items}
end

local summary = {
  seconds = tonumber(clock[1]), micros = tonumber(clock[2]), granted = granted, epoch = epoch, born = born, overrides = overrides,
}
summary.apis = update(apis, request.apis)
summary.partitions = update(partitions, request.partitions)
reply[1] = cjson.encode(summary)
return reply
