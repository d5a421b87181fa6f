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
	reporterKey = agentPrefix + "{b}:reporter:" // + id, and a partition's Name; hash: Name -> Reporter. It expires
	channel     = agentPrefix + "changed"

	apiChangesKey       = agentPrefix + "{b}:changes"           // hash: slot -> one of the latest changes to the board
	partitionsKey       = agentPrefix + "{b}:partitions"        // hash: Name -> View, unless that is quiet
	partitionChangesKey = agentPrefix + "{b}:partition-changes" // hash: slot -> one of the latest changes to that
	partitionLogKey     = agentPrefix + "{b}:partition-log"     // as logKey, so that partitions cannot crowd out APIs
	partitionKey        = agentPrefix + "{b}:partition:"        // + Name; hash: epoch -> the machine. It expires

	overridesKey = "outrigger:v1:override:{b}" // hash: Name -> Override. Agents may only read it
)

// boardKeys lead the keys of every script, as board.lua expects.
var boardKeys = []string{boardKey, machinesKey, apiChangesKey, partitionsKey, partitionChangesKey}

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
