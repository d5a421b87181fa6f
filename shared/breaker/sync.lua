-- Applies one agent's steps, and returns the board if the caller's is out of date.
-- Safe to run twice: counts carry a sequence number, and trials an id.
local LOG, REPORTER = KEYS[3], KEYS[4]
local MAX_LOG, REPORTER_TTL = 10000, 600000

local same_epoch = request.epoch == epoch
local granted = 0
for _, step in ipairs(request.steps or {}) do
  local m, r = fetch_machine(step.api), step.rules
  local before = view(m)
  if same_epoch and step.counts then
    local by = fetch(REPORTER, step.api) or {id = request.reporter, seq = 0, gen = -1}
    if request.seq > by.seq then
      by.seq = request.seq
      count(m, r, now, step.gen, by, step.counts)
      redis.call('HSET', REPORTER, step.api, cjson.encode(by))
      redis.call('PEXPIRE', REPORTER, tostring(REPORTER_TTL))
    end
  end
  decide(m, r, now)
  if same_epoch then
    for _, verdict in ipairs(step.verdicts or {}) do judge(m, r, now, verdict) end
  end
  for _, id in ipairs(step.renew or {}) do renew(m, r, now, id) end
  if step.ask and ask(m, r, now, step.ask) then granted = m.gen end

  save(step.api, m, before)
  for _, transition in ipairs(moved) do
    transition.api, transition.epoch = step.api, epoch
    if redis.call('RPUSH', LOG, cjson.encode(transition)) > MAX_LOG then redis.call('LPOP', LOG) end
  end
  moved = {}
end
announce()

local reply = {
  cjson.encode({
    seconds = tonumber(clock[1]), micros = tonumber(clock[2]), granted = granted,
    epoch = epoch, born = born, version = version, overrides = overrides,
  }),
}
if not same_epoch or request.version ~= version then
  for _, item in ipairs(redis.call('HGETALL', BOARD)) do reply[#reply + 1] = item end
end
return reply
