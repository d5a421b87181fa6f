package policy

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlySettingsThatBearOnAnAgentAreUnsupported(t *testing.T) {
	p, err := Parse("policy.yaml", []byte(`
version: 1
defaults: {inspect: true, breaker: {mode: observe}}
apis:
  - {name: plain, match: [plain.test]}
  - {name: crm, match: [crm.test], retry: {mode: fail_and_queue}, record: {keep: [token]}}
  - {name: apart, match: [apart.test], retry: {mode: fail_and_queue, collapse: none}}
  - name: pay
    match: [pay.test]
    workloads: [billing]
    breaker: {mode: enforce}
    inspect: auto
    partition_by: [host]
    limit: {rate: 5}
    retry: {partial_put: true, mode: fail_and_queue, order_by: [url]}
    transforms: [{plugin: tag, phase: response, headers_only: true}]
    health: {path: /v1}
    endpoints: [{name: refund, retry: {max_retries: 1}}]
    record: {extract: {id: "json:id"}}
    outcomes: [{methods: [POST], path: "/v1/*", error_code: [busy], retry_after: 5s, outcome: transient}]
`), nil)
	require.NoError(t, err)
	unsupported := func(workload string, announced ...string) map[string][]string {
		apis := map[string][]string{}
		for _, gap := range p.Unsupported(workload, announced) {
			apis[gap.Setting] = gap.APIs
		}
		return apis
	}
	require.Equal(t, map[string][]string{"retry.collapse": {"crm"}, "record.keep": {"crm"}}, unsupported("shop"))
	require.Equal(t, map[string][]string{"record.keep": {"crm"}}, unsupported("shop", "retry.collapse", "from.a_later_release"))
	require.Len(t, unsupported("billing"), len(Capabilities()), "this policy uses every one")
	require.Empty(t, unsupported("billing", Capabilities()...))
}
