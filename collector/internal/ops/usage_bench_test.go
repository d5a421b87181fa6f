package ops

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

var usageSeries = flag.Int("series", 2, "how many combinations each of BenchmarkUsage's 100 pairs of an API and a workload has in every hour")

// BenchmarkUsage reads a month of the rollup. What that costs follows the combinations, however many calls each has.
func BenchmarkUsage(b *testing.B) {
	f, ctx := newFixture(b), as(b, model.Viewer)
	require.NoError(b, f.sql.Exec(ctx, fmt.Sprintf(`INSERT INTO usage_by_hour
		WITH range(%d) AS series, number %% 20 AS api, api < 2 AS llm, arrayMap(i -> toUInt64(50 + (number + i) %% 40), series) AS calls
		SELECT toStartOfHour(now()) - 3600 * intDiv(number, 100), concat('api-', toString(api)), concat('shop-', toString(intDiv(number, 20) %% 5)), 'sales', 1,
			arrayMap(i -> 'POST', series), arrayMap(i -> concat('/v1/things-', toString(i %% 7), '/{id}'), series),
			arrayMap(i -> map('team', concat('team-', toString(i %% 12)), 'version', concat('v', toString(intDiv(number, 2400)))), series),
			arrayMap(i -> mapFilter((k, v) -> llm, map('model', concat('model-', toString(i %% 5)))), series),
			arrayMap(n -> mapFilter((k, v) -> llm, map('input_tokens', n * 900., 'output_tokens', n * 300.)), calls),
			calls, calls, arrayMap(i -> 0, series), arrayMap(i -> 0, series), calls, arrayMap(n -> n * 90000, calls), arrayMap(n -> n * 40000, calls)
		FROM numbers(72000) SETTINGS max_block_size = 4096`, *usageSeries)))
	group := func(by string) func() error {
		return func() error { return second(f.Usage(ctx, wire.UsageQuery{By: by, Since: time.Now().Add(-30 * day)})) }
	}
	for _, read := range []struct {
		name string
		run  func() error
	}{
		{"tokens-in-sql", func() error {
			return f.sql.Exec(ctx, `SELECT labels['team'] AS team, fields['model'] AS model, sum(totals['input_tokens']), sum(totals['output_tokens'])
				FROM usage_hours WHERE hour >= now() - INTERVAL 30 DAY AND method = 'POST' AND model != '' GROUP BY team, model`)
		}},
		{"by-team-and-model", group("label:team,field:model")},
		{"by-version", group("label:version")},
		{"by-endpoint", group("api,endpoint")},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				require.NoError(b, read.run())
			}
		})
	}
}
