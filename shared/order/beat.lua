-- Stores an agent's report. ARGV: a fresh epoch; the agent; its settled serial; the epoch that it has caught up with.
local epoch = current(ARGV[1])
redis.call('HSET', agents, ARGV[2], digits(now) .. ' ' .. ARGV[3] .. ' ' .. ARGV[4])
return {epoch, digits(now), tostring(whole())}
