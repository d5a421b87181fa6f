-- Returns whether the marks are whole, the time, and since when collectors have listened.
-- Then for each mark: its range's number, its member, its serial, and its agent's report.
-- ARGV: the most marks from a range; the two bounds of each range.
local reply = {tostring(whole()), digits(now), redis.call('HGET', state, 'resumed') or digits(now)}
for i = 2, #ARGV, 2 do
  for _, member in ipairs(redis.call('ZRANGE', marks, ARGV[i], ARGV[i + 1], 'BYLEX', 'LIMIT', 0, ARGV[1])) do
    local serial, agent = string.match(redis.call('HGET', holders, member) or '', '^(%d+) (.+)$')
    local n = #reply
    reply[n + 1], reply[n + 2], reply[n + 3] = digits(i / 2 - 1), member, serial or ''
    reply[n + 4] = agent and redis.call('HGET', agents, agent) or ''
  end
end
return reply
