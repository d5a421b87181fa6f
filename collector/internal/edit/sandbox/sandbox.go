// Package sandbox runs jq programs where they cannot hurt the collector.
//
// One step of a program can ask for gigabytes, and Go cannot take memory from a goroutine. So this
// executable is started again, with no environment and with limits, and is given only the program and its
// inputs. The interpreter has no function that reads a file, a variable or the network.
package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"
)

// Limits on a program.
const (
	// Limit: such a jq program.
	MaxProgram = 8 << 10
	maxOutput  = 8 << 20
	// Limit: its memory.
	maxMemory = 96 << 20
	// Limit: its CPU for each call.
	cpuAnInput = time.Second
	// An Apply as a whole.
	maxOutputs = 32 << 20
	maxCPU     = 10 * time.Second
)

// Fault is what is wrong with a program. It may quote the program and its input.
type Fault string

func (f Fault) Error() string { return string(f) }

// Faults that end an Apply.
var (
	ErrTime   = Fault(fmt.Sprintf("the program ran for more than %v", cpuAnInput))
	ErrMemory = Fault(fmt.Sprintf("the program took more than %d MiB of memory", maxMemory>>20))
)

// job is what the child reads, and Result what it writes for each input.
type job struct {
	Program string
	Inputs  []json.RawMessage
}

// Result is a program's one output for an input, or why there is none.
type Result struct {
	Output json.RawMessage `json:",omitempty"`
	Fault  Fault           `json:",omitempty"`
}

// turn keeps a collector to one child at a time.
var turn = make(chan struct{}, 1)

// Apply runs the program on each JSON input. The error is a Fault if the program does not compile, or passes a limit.
func Apply(ctx context.Context, program string, inputs []json.RawMessage) ([]Result, error) {
	if len(program) > MaxProgram {
		return nil, Fault(fmt.Sprintf("longer than %d bytes", MaxProgram))
	}
	request, err := json.Marshal(job{program, inputs})
	if err != nil {
		return nil, err
	}
	self, err := executable()
	if err != nil {
		return nil, err
	}
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	child := exec.CommandContext(ctx, self)
	child.Env, child.Stdin = []string{childVariable + "=1", "GOMAXPROCS=2", "GOTRACEBACK=none"}, bytes.NewReader(request)
	answer, err := child.Output()
	if exit, ended := errors.AsType[*exec.ExitError](err); ctx.Err() != nil {
		return nil, ctx.Err()
	} else if ended {
		return nil, faultOf(exit.ExitCode(), answer)
	} else if err != nil {
		return nil, fmt.Errorf("start the process that runs jq: %w", err)
	}
	var results []Result
	return results, json.Unmarshal(answer, &results)
}

func faultOf(exitCode int, said []byte) error {
	switch exitCode {
	case exitFault:
		return Fault(said)
	case exitTime:
		return ErrTime
	case exitBroken:
		return fmt.Errorf("the process that runs jq failed: %s", said)
	}
	return ErrMemory // the runtime and the kernel each have their own way to say so
}

// executable is this very program, even if an upgrade has replaced its file.
func executable() (string, error) {
	const running = "/proc/self/exe"
	if _, err := os.Stat(running); err == nil {
		return running, nil
	}
	return os.Executable()
}
