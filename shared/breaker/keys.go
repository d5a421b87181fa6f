package breaker

import (
	_ "embed"

	"github.com/redis/go-redis/v9"
)

// Every key has the same hash tag, so that one script can reach them all in a Cluster.
const (
	agentPrefix = "outrigger:v1:breaker:"

	boardKey    = agentPrefix + "{b}:board"     // hash: API -> View, and the "#" fields of the epoch
	machinesKey = agentPrefix + "{b}:machines"  // hash: API -> the whole machine, read only by Lua
	logKey      = agentPrefix + "{b}:log"       // list of Entry, until a collector has stored them
	reporterKey = agentPrefix + "{b}:reporter:" // + id; hash: API -> Reporter. It expires
	channel     = agentPrefix + "changed"

	overridesKey = "outrigger:v1:override:{b}" // hash: API -> Override. Agents may only read it
)

// AgentACL is the ACL rules that an agent needs for breakers, limits and order, and no more. They need Redis 7.
var AgentACL = []string{
	"resetkeys", "~" + agentPrefix + "*", "~outrigger:v1:limit:*", "~outrigger:v1:order:*", "%R~" + overridesKey,
	"resetchannels", "&" + channel,
	"-@all", "+hello", "+ping", "+select", "+time", "+eval", "+evalsha", "+publish", "+subscribe",
	"+hget", "+hmget", "+hgetall", "+hset", "+hincrby", "+pexpire", "+del", "+rpush", "+lpop",
	"+get", "+set", "+exists", "+hdel", "+hlen", "+sadd", "+srem", "+zadd", "+zrem", "+zcard", "+zscore", "+zrange", "+zremrangebyscore",
	"+cluster|slots", "+command", "+asking",
}

// AgentSentinelACL lets an agent find the master, and hear of a new one.
var AgentSentinelACL = []string{
	"allchannels", "-@all", "+hello", "+ping", "+subscribe", "+sentinel|get-master-addr-by-name", "+sentinel|sentinels",
}

var (
	//go:embed rules.lua
	rulesLua string
	//go:embed board.lua
	boardLua string
	//go:embed sync.lua
	syncLua string
	//go:embed override.lua
	overrideLua string

	syncScript     = redis.NewScript(rulesLua + boardLua + syncLua)
	overrideScript = redis.NewScript(rulesLua + boardLua + overrideLua)
)
