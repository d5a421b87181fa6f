package policy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

const shopEntry = "apis:\n  - name: shop\n    match: [shop.example.com]\n"

func TestSelectorsHaveOneSpelling(t *testing.T) {
	for written, want := range map[string]Selector{
		"Host": "host", `"header: x-shop-id"`: "header:X-Shop-Id", "header: x-shop-id": "header:X-Shop-Id", "query:Shop": "query:Shop", "path:02": "path:2",
		`"json:$.items[0].sku"`: "json:items.0.sku", "json:.id": "json:id",
	} {
		require.Equal(t, []Selector{want}, mustParse(t, shopEntry+"    partition_by: ["+written+"]\n").API("shop").PartitionBy, written)
	}
}

func TestMistakesWithSelectors(t *testing.T) {
	for keys, want := range map[string]string{
		"partition_by: [tenant]":     "is not a selector; write host, url",
		"partition_by: [header]":     "does not name one header",
		"partition_by: [path:0]":     "they count from 1",
		"partition_by: [host:a]":     "takes nothing after its name",
		`partition_by: ["json:a.#"]`: "is not a path in a JSON body",
		"retry: {order_by: [url]}":   "needs a queue",
		"partition_by: [credential]\n    retry: {refresh_headers: [Authorization]}": "cannot tell accounts apart",
		"partition_by: [header:x-token]\n    retry: {refresh_headers: [X-Token]}":   "cannot tell accounts apart",
	} {
		_, err := Parse("policy.yaml", []byte(shopEntry+"    "+keys+"\n"), testEnv)
		require.ErrorContains(t, err, want, keys)
	}
}

func TestAnAgentThatCannotTellAccountsApartRefreshesNothing(t *testing.T) {
	p := mustParse(t, shopEntry+"    partition_by: [host]\n    retry: {refresh_headers: [X-Pass]}\n")
	sent, err := Decode(p.ForAgent(nil).Encode())
	require.NoError(t, err)
	require.Empty(t, sent.API("shop").Retry.RefreshHeaders)
	require.Contains(t, sent.API("shop").Record.Redact, "X-Pass")
	require.Equal(t, []string{"X-Pass"}, p.ForAgent(Capabilities()).API("shop").Retry.RefreshHeaders)
}
