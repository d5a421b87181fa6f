-- Looks at the partitions whose turn it is, and takes nothing. The last of ARGV is how many to look at.
-- Returns how many calls may be sent in all; 1 if others await their turn; then each partition, and how many it may send.
local looks = tonumber(ARGV[8])
local turns = redis.call('ZRANGEBYSCORE', asked_key(workload), '-inf', now, 'LIMIT', 0, looks)
if #turns == 0 and earliest(ready_key(workload)) > now then
  return {0, 0}
end

local api, api_room, most = open_api()
if api_room > 0 and most > 0 then
  for _, partition in ipairs(redis.call('ZRANGEBYSCORE', ready_key(workload), '-inf', now, 'LIMIT', 0, looks)) do
    turns[#turns + 1] = partition
  end
end
local reply, seen, offers, total = {0, #turns >= looks and most > 0 and 1 or 0}, {}, 0, math.max(api_room, 0)
for _, partition in ipairs(turns) do
  if offers >= most then
    break
  elseif not seen[partition] then
    seen[partition] = true
    local line = open_line(partition)
    local urgent, others = allowance(line, api_room)
    if urgent + others > 0 then
      reply[#reply + 1] = partition
      reply[#reply + 1] = urgent + others
      offers, total = offers + 1, total + urgent
    else
      close_line(line, line.due[ORDINARY] + line.due[LOGIN] > 0)
    end
    if offers >= total and line.due[URGENT] == 0 and api_room > 0 then
      break
    end
  end
end
if offers > 0 or most <= 0 then -- to wait for the rate is not to be idle
  api.busy_at = clock
end
save_pace(api_key, api)
reply[1] = math.max(math.min(total, most), 0)
return reply
