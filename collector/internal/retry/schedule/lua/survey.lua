-- Describes some of a queue's lines, and gives a turn to any that has calls and has lost its own, as to an eviction.
-- ARGV: the workload; the largest and smallest size of a lane, and that of the queue; now; then the partitions.
-- Returns for each its entries, the size of its lanes, and how many are due in the ordinary lane and in the login lane.
local workload, largest, smallest, queue_size, now = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])

local reply, lines = {}, line_count(workload)
for i = 6, #ARGV do
  local lanes, entries = lane_keys(workload, ARGV[i]), 0
  for _, key in ipairs(lanes) do
    entries = entries + redis.call('ZCARD', key)
  end
  if entries > 0 and not redis.call('ZSCORE', ready_key(workload), ARGV[i]) then
    enlist(workload, ARGV[i], now, 'NX')
  end
  reply[#reply + 1] = entries
  reply[#reply + 1] = lane_size(ARGV[i], lines, largest, smallest, queue_size)
  reply[#reply + 1] = redis.call('ZCOUNT', lanes[ORDINARY], '-inf', now)
  reply[#reply + 1] = redis.call('ZCOUNT', lanes[LOGIN], '-inf', now)
end
return reply
