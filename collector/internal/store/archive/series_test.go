package archive

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

func TestATallyStaysBoundedAndKeepsItsTeams(t *testing.T) {
	const calls = 45_000
	for name, labels := range map[string]func(i int) string{
		"a value for each call": func(i int) string { return fmt.Sprintf("user=%d\n", i) },
		"a name for each call":  func(i int) string { return fmt.Sprintf("u%d=1\n", i) },
		"many middling labels":  func(i int) string { return fmt.Sprintf("x=%d\ny=%d\nz=%d\n", i%97, i%89, i%83) },
	} {
		counted := newTally()
		for i := range calls {
			counted.add(series{"GET", "/", call.Pairs(fmt.Sprintf("team=%d\n", i%5) + labels(i)), ""}, &model.Usage{Calls: 1})
			if len(counted.counts) > maxUnmerged {
				t.Fatal(name, "is not bounded")
			}
		}
		counted.shrink(maxSeries)
		require.LessOrEqual(t, len(counted.counts), maxSeries, name)
		teams := map[string]uint64{}
		for s, usage := range counted.counts {
			teams[s.labels.Map()["team"]] += usage.Calls
		}
		require.Equal(t, map[string]uint64{"0": 9000, "1": 9000, "2": 9000, "3": 9000, "4": 9000}, teams, name)
	}
}
