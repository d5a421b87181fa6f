package schedule

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

//go:embed lua/*.lua
var luaFiles embed.FS

var (
	putScript    = scriptOf("put")
	surveyScript = scriptOf("survey")
	parkScript   = scriptOf("park")
	offerScript  = scriptOf("pace", "draw", "offer")
	leaseScript  = scriptOf("pace", "draw", "lease")
	departScript = scriptOf("pace", "depart")
	reportScript = scriptOf("pace", "report")
	writesScript = scriptOf("pace", "writes")
)

// scriptOf joins files, since a script in Redis cannot import.
func scriptOf(names ...string) *redis.Script {
	var source []byte
	for _, name := range slices.Insert(names, 0, "keys") {
		part, err := luaFiles.ReadFile("lua/" + name + ".lua")
		if err != nil {
			panic(err) // the files are fixed
		}
		source = append(source, part...)
	}
	return redis.NewScript(string(source))
}

// itemsAScript keeps each command small, since Redis counts its input against its memory and does nothing else meanwhile.
const itemsAScript = 500

// invocation is one run of a script, on the keys of one API.
type invocation struct {
	api  string
	args []any
}

// argsATrip keeps each round trip well within the client's timeout. A script's work goes by its arguments.
const argsATrip = 2000

func tripsOf(invocations []invocation) (trips [][]invocation) {
	for len(invocations) > 0 {
		n := 0
		for args := 0; n < len(invocations) && args < argsATrip; n++ {
			args += len(invocations[n].args)
		}
		trips, invocations = append(trips, invocations[:n]), invocations[n:]
	}
	return trips
}

// runAll runs a script many times in few round trips. Replies are in the order of the invocations.
func (s *Schedule) runAll(ctx context.Context, script *redis.Script, invocations []invocation) (replies []*redis.Cmd, _ error) {
	var unreachable error
	for _, trip := range tripsOf(invocations) {
		pipe := s.redis.Pipeline()
		for _, run := range trip {
			replies = append(replies, script.EvalSha(ctx, pipe, []string{paceKey(run.api)}, run.args...))
		}
		if unreachable != nil {
			for _, reply := range replies[len(replies)-len(trip):] {
				reply.SetErr(unreachable)
			}
		} else if _, err := pipe.Exec(ctx); errors.As(err, new(net.Error)) { // any other error is one reply's
			unreachable = err
		}
	}
	var failure error
	for i, run := range invocations {
		if redis.HasErrorPrefix(replies[i].Err(), "NOSCRIPT") {
			replies[i] = script.Run(ctx, s.redis, []string{paceKey(run.api)}, run.args...)
		}
		failure = cmp.Or(failure, replies[i].Err())
	}
	return replies, failure
}

// overLines makes invocations whose arguments are a workload, the given ones, and some of its partitions.
// It also returns the lines of each.
func overLines(lines []model.Line, args ...any) (runs []invocation, parts [][]model.Line) {
	byQueue := map[model.Queue][]model.Line{}
	for _, line := range lines {
		byQueue[line.Queue] = append(byQueue[line.Queue], line)
	}
	for queue, lines := range byQueue {
		for part := range slices.Chunk(lines, itemsAScript) {
			run := invocation{queue.API, append([]any{queue.Workload}, args...)}
			for _, line := range part {
				run.args = append(run.args, string(line.Partition))
			}
			runs, parts = append(runs, run), append(parts, part)
		}
	}
	return runs, parts
}

func linesOf(queue model.Queue, partitions []string) []model.Line {
	lines := make([]model.Line, len(partitions))
	for i, partition := range partitions {
		lines[i] = model.Line{Queue: queue, Partition: call.Partition(partition)}
	}
	return lines
}
