package agent_test

import (
	"bytes"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// One library that finds methods by name, such as text/template, makes the linker keep
// them all, which adds 11 MB to every agent. `go build -ldflags=-dumpdep` marks it <ReflectMethod>.
func TestUnusedMethodsAreNotLinked(t *testing.T) {
	program, err := os.ReadFile(harness.Bin(t, "outrigger-agent"))
	require.NoError(t, err)
	require.True(t, bytes.Contains(program, []byte("v9.cmdable.EvalSha")), "the names of functions cannot be seen")
	require.False(t, bytes.Contains(program, []byte("v9.cmdable.GeoRadiusByMember")))
}
