-- Describes one chain. KEYS[5]: its sign of moving; KEYS[6]: its newest write.
-- ARGV: its order key; the most marks in a short chain; the content of a call that would go live, or nothing.
local from, to = '[' .. ARGV[1], '(' .. ARGV[1] .. '\255'
local last = redis.call('ZRANGE', marks, to, from, 'BYLEX', 'REV', 'LIMIT', 0, 1)[1]
if not last then
  if ARGV[3] ~= '' and redis.call('EXISTS', KEYS[6]) == 1 then
    noteLatest(KEYS[6], ARGV[3], now, 'KEEPTTL')
  end
  return {now, 0, whole(), 0, 0}
end
local long = #redis.call('ZRANGE', marks, from, to, 'BYLEX', 'LIMIT', ARGV[2], 1)
return {now, tonumber(string.sub(last, 17, 32)) or now, whole(), redis.call('EXISTS', KEYS[5]), long}
