-- Stores an override unless one as new is there. One that is in force also resets
-- the breaker under it, which therefore is closed when the override ends.
local OVERRIDES = KEYS[3]

local held, wanted = fetch(OVERRIDES, request.api), request.override
if not held or held.since < wanted.since then
  redis.call('HSET', OVERRIDES, request.api, cjson.encode(wanted))
  redis.call('HINCRBY', BOARD, '#overrides', '1')
  news = true
  if wanted['until'] > now then
    local m = fetch_machine(request.api)
    local before = view(m)
    save(request.api, reset(m, 'closed', now), before)
  end
end
announce()
return 0
