//go:build linux

package kube

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// testTeams begins with a collector that has started with neither team's ConfigMap.
func testTeams(t *testing.T, r *release) {
	await := func(path, text string) {
		r.collector.refreshVolumes(t)
		harness.Eventually(t, path+" to say "+text, func() bool { return strings.Contains(r.Do(t, http.MethodGet, path, nil).Body, text) })
	}
	publish := func(owner, key string) {
		file := fmt.Sprintf("{owner: %s, apis: [{name: %[1]s-api, match: %[1]s.test, health: {interval: 0}}]}", owner)
		r.create(t, core(home, "configmaps"), fmt.Sprintf("metadata: {name: %s-policy}\ndata: {%s: %q}", owner, key, file))
		await("/apis", owner+"-api")
	}
	publish("payments", "policy.yaml")
	require.Equal(t, http.StatusOK, r.do(t, http.MethodDelete, core(home, "configmaps/payments-policy"), "").Status)
	await("/status", "teams/payments.yaml: the file is missing")
	publish("search", "apis")
	await("/apis", "payments-api")
}
