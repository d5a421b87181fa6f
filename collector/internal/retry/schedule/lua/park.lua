-- Takes lines out of the turns, or puts them back. ARGV: the workload; now; 1 to take them out; then the partitions.
local workload, now, parking = ARGV[1], tonumber(ARGV[2]), ARGV[3] == '1'
for i = 4, #ARGV do
  if parking then
    if redis.call('ZREM', asked_key(workload), ARGV[i]) + redis.call('ZREM', ready_key(workload), ARGV[i]) > 0 then
      redis.call('SADD', parked_key(workload), ARGV[i])
    end
  elseif redis.call('SREM', parked_key(workload), ARGV[i]) == 1 then
    enlist(workload, ARGV[i], now, 'LT')
  end
end
return 1
