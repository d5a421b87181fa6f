-- Places calls in one queue, and returns the partitions that had to drop their latest for want of room.
-- ARGV: the workload; the largest and smallest size of a lane, and that of the queue; now; 1 to restore, which moves no
-- call later or out of a lane; then the partition, id, lane (0 for none) and due time of each call.
local workload, largest, smallest, queue_size = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3]), tonumber(ARGV[4])
local now, restoring = tonumber(ARGV[5]), ARGV[6] == '1'

local touched = {}
for i = 7, #ARGV, 4 do
  local partition, id, lane, due = ARGV[i], ARGV[i + 1], tonumber(ARGV[i + 2]), ARGV[i + 3]
  touched[partition] = touched[partition] or lane_keys(workload, partition)
  for other, key in ipairs(touched[partition]) do
    if other == lane then
      redis.call('ZADD', key, restoring and 'LT' or 'CH', due, id)
    elseif not restoring then
      redis.call('ZREM', key, id)
    end
  end
end

local spilled, lines = {}, line_count(workload)
for partition, lanes in pairs(touched) do
  local size = lane_size(partition, lines, largest, smallest, queue_size)
  if redis.call('ZREMRANGEBYRANK', lanes[ORDINARY], size, -1) + redis.call('ZREMRANGEBYRANK', lanes[LOGIN], size, -1) > 0 then
    spilled[#spilled + 1] = partition
  end
  enlist(workload, partition, now, 'LT')
end
return spilled
