package sandbox

import (
	"encoding/json"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func apply(t *testing.T, program, input string) (string, error) {
	results, err := Apply(t.Context(), program, []json.RawMessage{[]byte(input)})
	if err != nil {
		return "", err
	}
	if results[0].Fault != "" {
		return "", results[0].Fault
	}
	return string(results[0].Output), nil
}

func TestNumbersSurvive(t *testing.T) {
	output, err := apply(t, `.[0] += 1`, `[9007199254740993,123456789012345678901234567890,1.10,0.1234567890123456789012,1e400]`)
	require.NoError(t, err)
	assert.Equal(t, `[9007199254740994,123456789012345678901234567890,1.10,0.1234567890123456789012,1e400]`, output)
}

func TestAProgramSeesOnlyItsInput(t *testing.T) {
	t.Setenv("OUTRIGGER_ADMIN_TOKEN", "hunter2")
	output, err := apply(t, `[env, $ENV]`, `{}`)
	require.NoError(t, err)
	assert.Equal(t, `[{},{}]`, output)
	for _, program := range []string{`input`, `include "x"; .`, `import "x" as $x; $x`, `.a = `, `empty`, `.,.`, `error("no")`, `halt_error`} {
		_, err := apply(t, program, `{}`)
		assert.ErrorAs(t, err, new(Fault), program)
	}
}

func TestLimits(t *testing.T) {
	for _, program := range []string{`"x" * 2000000000`, `def f: [f]; f`, `def f: f; f`, `"xx" | until(false; . + .)`, `[range(1e9)]`, `.[100000000] = 1`, `last(repeat(1))`} {
		_, err := apply(t, program, `null`)
		assert.Contains(t, []error{ErrMemory, ErrTime}, err, program)
	}
	var children syscall.Rusage
	require.NoError(t, syscall.Getrusage(syscall.RUSAGE_CHILDREN, &children))
	if runtime.GOOS == "linux" {
		assert.Less(t, children.Maxrss<<10, int64(3*maxMemory))
	}
}
