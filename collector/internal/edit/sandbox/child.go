package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/itchyny/gojq"
)

const childVariable = "OUTRIGGER_JQ_CHILD"

// The child's exit codes. Go's own crash is 2.
const (
	exitFault = iota + 10
	exitTime
	exitMemory
	exitBroken
)

// Any program that links this package can be its own child.
func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	if err := serve(); err != nil {
		quit(exitBroken, err.Error())
	}
	os.Exit(0)
}

func quit(code int, message string) {
	fmt.Printf("%.500s", message)
	os.Exit(code)
}

func serve() error {
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	debug.SetMaxStack(maxMemory / 3)
	if err := confine(); err != nil {
		return err
	}
	var deadline atomic.Int64
	allow := func() { deadline.Store(int64(min(cpuUsed()+cpuAnInput, maxCPU))) }
	deadline.Store(int64(maxCPU))
	go watch(&deadline)

	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	allow()
	query, err := gojq.Parse(j.Program)
	if err != nil {
		quit(exitFault, err.Error())
	}
	code, err := gojq.Compile(query)
	if err != nil {
		quit(exitFault, err.Error())
	}
	results, total := make([]Result, len(j.Inputs)), 0
	for i, input := range j.Inputs {
		allow()
		results[i] = run(code, input)
		if total += len(results[i].Output); total > maxOutputs {
			os.Exit(exitMemory)
		}
	}
	deadline.Store(int64(2 * maxCPU))
	return json.NewEncoder(os.Stdout).Encode(results)
}

func run(code *gojq.Code, input []byte) Result {
	failed := func(format string, args ...any) Result { return Result{Fault: Fault(fmt.Sprintf(format, args...))} }
	var value any
	decoder := json.NewDecoder(bytes.NewReader(input))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		return failed("%v", err)
	}
	outputs := code.Run(value)
	first, ok := outputs.Next()
	if !ok {
		return failed("the program gives no body")
	}
	second, more := outputs.Next()
	for _, output := range []any{first, second} {
		if err, isError := output.(error); isError {
			return failed("%.500s", err.Error())
		}
	}
	if more {
		return failed("the program gives more than one body")
	}
	body, err := gojq.Marshal(first)
	switch {
	case err != nil || len(body) > maxOutput:
		return failed("the program gives more than %d MiB", maxOutput>>20)
	case !json.Valid(body):
		return failed("the program gives a body that is nested too deeply")
	}
	return Result{Output: body}
}

// watch goes by CPU time, so that a busy machine does not fail a good program.
func watch(deadline *atomic.Int64) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		if cpuUsed() > time.Duration(deadline.Load()) {
			os.Exit(exitTime)
		}
		if metrics.Read(heap); heap[0].Value.Uint64() > maxMemory {
			os.Exit(exitMemory)
		}
	}
}

func cpuUsed() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
