// Package breaker holds the circuit breaker's rules, and the fleet's copy of them in Redis.
//
// The rules exist twice: Machine in Go, which each agent runs on its own calls,
// and rules.lua, which Redis runs on everyone's. One conformance test holds the
// two to the same answers, so change them together.
//
//	closed --failures--> open --cooldown, then a caller asks--> half_open
//	half_open --every trial passed--> closed
//	half_open --a trial failed--> open
//
// Each transition starts a generation. Results carry the generation in which
// their call began, and count in no other.
//
// Agents report failures at once and successes about once a second, so Redis
// sees failures early. It therefore never opens on sight. It publishes a doubt,
// agents answer with the successes they hold, and the breaker opens if the doubt
// still stands after Settle.
//
// A partition's breaker has the same rules. Redis hears of one only when it has
// failures, and shows it only while it is in doubt or not closed.
//
// A lone change to an API's breaker is published whole. Followers read any other
// from a ring of the latest, and one that the ring does not lead up from is sent
// the whole board.
//
// Redis is authoritative for the fleet's state, and all its times are on Redis's
// clock. A random epoch names each lifetime of its data.
package breaker
