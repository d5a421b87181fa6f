package call_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

func TestMendedPairsAreSortedSoundAndBounded(t *testing.T) {
	for given, want := range map[call.Pairs]call.Pairs{
		"":                      "",
		"a=1\nb=x = é\n":        "a=1\nb=x = é\n",
		"b=1\na=2":              "a=2\nb=1\n",
		"a=1\na=2\n":            "a=2\n",
		"\n=1\na\nb=\xff\nc=\t": "",
		"a=1\nb=" + call.Pairs(strings.Repeat("x", call.MaxPairValue+1)) + "\n": "a=1\n",
	} {
		require.Equal(t, want, given.Mended())
	}
	var many call.Pairs
	for i := range 40 {
		many += call.Pairs(fmt.Sprintf("n%02d=1\n", i))
	}
	require.Len(t, many.Mended().Map(), call.MaxPairs)
}
