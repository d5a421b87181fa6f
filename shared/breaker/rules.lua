-- The breaker's rules. This mirrors window.go, machine.go and evidence.go, which
-- give the reasons. Nothing here touches Redis: transitions are appended to `moved`.
local SETTLE, REJOIN_WAIT, HEAVY_TRAFFIC, MAX_MARKS, BUCKETS = 50, 700, 100, 32, 10

local function new_window(width, slot)
  return {width = width, slot = slot, ok = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, failed = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0}}
end

local function advance(w, span, now)
  local width = math.max(1, math.floor(span / BUCKETS))
  local slot = math.floor(now / width)
  if width ~= w.width or slot - w.slot >= BUCKETS then
    for k, v in pairs(new_window(width, slot)) do w[k] = v end
  end
  while w.slot < slot do
    w.slot = w.slot + 1
    w.ok[w.slot % BUCKETS + 1], w.failed[w.slot % BUCKETS + 1] = 0, 0
  end
end

local function add(w, span, now, ok, failed)
  advance(w, span, now)
  local i = w.slot % BUCKETS + 1
  w.ok[i], w.failed[i] = w.ok[i] + ok, w.failed[i] + failed
end

local function totals(w, span, now)
  advance(w, span, now)
  local ok, failed = 0, 0
  for i = 1, BUCKETS do ok, failed = ok + w.ok[i], failed + w.failed[i] end
  return ok, failed
end

local function without(list, drop)
  local kept = {}
  for _, item in ipairs(list) do
    if not drop(item) then kept[#kept + 1] = item end
  end
  return kept
end

local function reset(m, state, since)
  m.state, m.gen, m.since, m.trials = state, m.gen + 1, since, {}
  m.all, m.worst, m.worst_by, m.run = new_window(0, 0), new_window(0, 0), '', {}
  m.expected = {{by = '', at = 0}, {by = '', at = 0}}
  m.last_success, m.not_before, m.doubt, m.due = 0, 0, 0, 0
  return m
end

local function new_machine() return reset({gen = -1}, 'closed', 0) end

local function view(m)
  local lapse = 0
  for _, t in ipairs(m.trials) do
    if not t.passed and (lapse == 0 or t.expires < lapse) then lapse = t.expires end
  end
  return {state = m.state, gen = m.gen, since = m.since, due = m.due, taken = #m.trials, lapse = lapse}
end

local moved = {}

local function move(m, to, reason, now)
  moved[#moved + 1] = {from = m.state, to = to, reason = reason, gen = m.gen + 1, at = now}
  reset(m, to, now)
end

local function find(m, id)
  for _, t in ipairs(m.trials) do
    if t.id == id then return t end
  end
  return nil
end

local function close_if_passed(m, r, now)
  if #without(m.trials, function(t) return not t.passed end) >= r.trials then
    move(m, 'closed', 'trials_passed', now)
  end
end

local function ask(m, r, now, id)
  if m.state == 'open' and now >= m.since + r.cooldown then move(m, 'half_open', 'cooldown_over', now) end
  if m.state ~= 'half_open' then return false end
  m.trials = without(m.trials, function(t) return not t.passed and t.expires <= now end)
  close_if_passed(m, r, now)
  if m.state ~= 'half_open' then return false end
  if find(m, id) then return true end
  if #m.trials >= r.trials then return false end
  m.trials[#m.trials + 1] = {id = id, expires = now + r.lease, passed = false}
  return true
end

local function renew(m, r, now, id)
  local t = find(m, id)
  if t then t.expires = now + r.lease end
end

local function judge(m, r, now, v)
  if v.result == 'neutral' then
    m.trials = without(m.trials, function(t) return t.id == v.trial and not t.passed end)
  elseif m.state ~= 'half_open' or v.gen ~= m.gen then
    return
  elseif v.result == 'failure' then
    move(m, 'open', 'trial_failed', now)
  else
    if not find(m, v.trial) then m.trials[#m.trials + 1] = {id = v.trial, expires = 0} end
    find(m, v.trial).passed = true
    close_if_passed(m, r, now)
  end
end

local function run_too_long(m, r)
  local n = 0
  for _, k in ipairs(m.run) do n = n + k.n end
  return r.threshold > 0 and n >= r.threshold
end

local function run_due(m, r, now)
  local ok = totals(m.all, r.window, now)
  if r.alone and ok < HEAVY_TRAFFIC then return m.doubt end
  local due, first = m.doubt + SETTLE, m.run[1].by
  for _, k in ipairs(m.run) do
    if k.by ~= first then return due end
  end
  for _, e in ipairs(m.expected) do
    if e.by ~= first then due = math.max(due, e.at) end
  end
  return due
end

local function rate_too_high(m, r, now)
  local ok, failed = totals(m.all, r.window, now)
  if r.rate <= 0 or failed == 0 or ok + failed < r.min_calls or failed / (ok + failed) < r.rate then return false end
  local worst_ok, worst_failed = totals(m.worst, r.window, now)
  ok, failed = ok - worst_ok, failed - worst_failed
  return ok <= 0 or (failed > 0 and failed / (ok + failed) >= r.rate)
end

local function expect(m, e)
  local first, second = m.expected[1], m.expected[2]
  if e.by == first.by then
    first.at = math.max(first.at, e.at)
  elseif e.at > first.at then
    m.expected = {e, first}
  elseif e.at > second.at then
    m.expected = {first, e}
  end
end

local function count(m, r, now, gen, by, c)
  if m.state ~= 'closed' or gen ~= m.gen then return end
  if by.gen ~= gen then by.gen, by.window = gen, new_window(0, 0) end
  add(m.all, r.window, now, c.successes, c.failures)
  if not r.alone then
    add(by.window, r.window, now, c.successes, c.failures)
    local _, theirs = totals(by.window, r.window, now)
    local _, worst = totals(m.worst, r.window, now)
    if by.id == m.worst_by or theirs > worst then m.worst, m.worst_by = by.window, by.id end
    expect(m, {by = by.id, at = c.expected})
  end

  m.last_success = math.max(m.last_success, math.min(c.last_success, now))
  m.run = without(m.run, function(k)
    return k.at < m.last_success or (k.by == by.id and (c.successes > 0 or c.rejoin))
  end)
  if m.doubt ~= 0 and not run_too_long(m, r) and not rate_too_high(m, r, now) then m.doubt = 0 end
  local start = math.min(c.run_start, now)
  if c.run > 0 and start >= m.last_success then
    m.run[#m.run + 1] = {by = by.id, at = start, n = c.run}
    if #m.run > MAX_MARKS then
      local second = table.remove(m.run, 2)
      m.run[1].n = m.run[1].n + second.n
    end
    if c.rejoin then m.not_before = now + REJOIN_WAIT end
  end
end

local function decide(m, r, now)
  if m.state ~= 'closed' then return end
  local by_run, by_rate = run_too_long(m, r), rate_too_high(m, r, now)
  if not by_run and not by_rate then
    m.doubt, m.due = 0, 0
    return
  end
  if m.doubt == 0 then m.doubt = now end
  local reason, due = 'failure_rate', m.doubt + SETTLE
  if r.alone then due = m.doubt end
  if by_run then
    local at = run_due(m, r, now)
    if not by_rate or at <= due then reason, due = 'failure_threshold', at end
  end
  if r.parent then reason = 'partitions_failing' end
  m.due = math.max(due, m.not_before)
  if now >= m.due then move(m, 'open', reason, now) end
end
