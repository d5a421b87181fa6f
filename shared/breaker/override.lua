-- Stores an override unless one as new is there. One that is in force also resets
-- the breaker under it, which therefore is closed when the override ends.
local OVERRIDES, PARTITION = KEYS[6], KEYS[7]

local held, wanted = fetch(OVERRIDES, request.name), request.override
if not held or held.since < wanted.since then
  redis.call('HSET', OVERRIDES, request.name, cjson.encode(wanted))
  redis.call('HINCRBY', BOARD, '#overrides', '1')
  news = true
  if wanted['until'] > now then
    local b = load(request.name, PARTITION)
    reset(b.m, 'closed', now)
    save(b)
  end
end
announce()
return 0
