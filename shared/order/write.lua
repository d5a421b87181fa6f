-- ARGV: for each mark, its member, and "remove", "confirm" or its holder.
for i = 1, #ARGV, 2 do
  local member, how = ARGV[i], ARGV[i + 1]
  if how == 'remove' then
    redis.call('ZREM', marks, member)
    redis.call('HDEL', holders, member)
  elseif how == 'confirm' then
    redis.call('ZADD', marks, 0, member)
    redis.call('HDEL', holders, member)
  else
    redis.call('ZADD', marks, 0, member)
    redis.call('HSET', holders, member, how)
  end
end
return 0
