-- Notes a key's newest write. KEYS[1]: where. ARGV: its content; its place, or 0 for now; milliseconds to keep it.
noteLatest(KEYS[1], ARGV[1], ARGV[2] == '0' and now or tonumber(ARGV[2]), 'PX', ARGV[3])
return 0
