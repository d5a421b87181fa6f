//go:build linux

package kube

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/breaker"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

func deployed(t *testing.T, path string) string {
	return filepath.Join(harness.Root(t), "deploy", path)
}

// helmOffline has no cluster to ask.
func helmOffline(t *testing.T, verb string, args ...string) harness.Result {
	t.Helper()
	helm := testenv.Tool(t, "helm", "kubernetes-helm")
	return harness.Run(t, []string{"KUBECONFIG=" + os.DevNull}, append([]string{helm, verb, deployed(t, "helm/outrigger")}, args...)...)
}

func TestChartLints(t *testing.T) {
	t.Parallel()
	everything := "relay.enabled=true,networkPolicy.enabled=true,ingress.enabled=true,ingress.host=console.test," +
		"monitoring.serviceMonitor=true,monitoring.alertRules=true,monitoring.dashboard=true,monitoring.labels.team=sre," +
		"image.pullSecrets={registry},collector.scheduling.nodeSelector.pool=system,policy.version=1," +
		"policy.include={teams/*.yaml},teams[0].owner=payments,teams[0].configMap=payments-policy"
	for _, values := range []string{"", everything} {
		result := helmOffline(t, "lint", "--strict", "--set", values)
		require.Zero(t, result.Code, result.Stdout)
	}
	rendered := helmOffline(t, "template", "--set", everything).Stdout
	require.Contains(t, rendered, "- alert: ")
	require.Contains(t, rendered, `\"panels\"`)
}

func TestChartRefusesBadValues(t *testing.T) {
	t.Parallel()
	for values, message := range map[string]string{
		"colector.replicas=1":                                                         "colector",
		"collector.replicas=0":                                                        "replicas",
		"injector.directRanges={10.0.0.0/33}":                                         "directRanges",
		"ingress.enabled=true":                                                        "needs ingress.host",
		"redis.url=redis://:hunter2@db":                                               "go together",
		"redis.url=db:hunter2,redis.agentUrl=db":                                      "start with redis://",
		"clickhouse.dsn=tcp://a,clickhouse.existingSecret=a":                          "not both",
		"teams[0].owner=../a,teams[0].configMap=a":                                    "owner",
		"teams[0].owner=a,teams[0].configMap=a,policy.version=1":                      "include",
		"teams[0].owner=a,teams[0].configMap=a,teams[1].owner=a,teams[1].configMap=b": "twice",
		"policy=policy.yaml":                                                          "--set-file",
		"existingSecrets.injectorTLS=absent":                                          "injector.caBundle",
	} {
		result := helmOffline(t, "template", "--set", values)
		require.NotZero(t, result.Code, values)
		require.Contains(t, result.Stderr, message)
		require.NotContains(t, result.Stderr, "hunter2")
	}
}

func TestRendersAreIdenticalAndHoldNoKey(t *testing.T) {
	t.Parallel()
	first := helmOffline(t, "template")
	require.Zero(t, first.Code, first.Stderr)
	require.NotContains(t, first.Stdout, "kind: Secret")
	require.NotContains(t, first.Stdout, "caBundle")
	require.Equal(t, first, helmOffline(t, "template"))
}

func TestChartUsesTheUsersOwnSecretsAndStores(t *testing.T) {
	t.Parallel()
	values := "existingSecrets.keyring=a,existingSecrets.credentials=b,existingSecrets.collectorTLS=c,existingSecrets.injectorTLS=d," +
		"injector.caBundle=pem,redis.existingSecret=e,redis.caSecret=f,clickhouse.existingSecret=g"
	result := helmOffline(t, "template", "--set", values)
	require.Zero(t, result.Code, result.Stderr)
	require.NotContains(t, result.Stdout, "kind: Secret")
	require.NotContains(t, result.Stdout, "kind: StatefulSet")
	require.NotContains(t, result.Stdout, "keeper")
	require.Equal(t, result, helmOffline(t, "template", "--set", values))
}

func TestDeploymentsGiveAgentsTheirRedisRights(t *testing.T) {
	for _, path := range []string{"helm/outrigger/files/redis-agent.acl", "compose/compose.yaml"} {
		words := strings.Fields(strings.ReplaceAll(readFile(t, deployed(t, path)), "'", ""))
		require.Contains(t, strings.Join(words, " "), strings.Join(breaker.AgentACL, " "), "%s must list breaker.AgentACL", path)
	}
}

func TestTheWebhookIsOnAPortThatPrivateGKEReaches(t *testing.T) {
	t.Parallel()
	rendered := helmOffline(t, "template", "--set", "networkPolicy.enabled=true").Stdout
	for _, use := range []string{"--listen=:10250", "containerPort: 10250", "port: 10250, path: /inject", "ports: [{port: 10250}]"} {
		require.Contains(t, rendered, use)
	}
	require.NotContains(t, helmOffline(t, "template", "--set", "networkPolicy.enabled=true,injector.port=8443").Stdout, "port: 10250")
}

func TestDeploymentsTurnOffClickHousesLogTables(t *testing.T) {
	t.Parallel()
	const mount = "/etc/clickhouse-server/config.d/logs.xml"
	rendered := helmOffline(t, "template").Stdout
	require.Contains(t, rendered, "mountPath: "+mount+", subPath: logs.xml")
	for _, table := range []string{"text_log", "trace_log", "query_log", "metric_log", "asynchronous_metric_log", "part_log"} {
		require.Contains(t, rendered, "<"+table+` remove="1"/>`)
	}
	const source = "../helm/outrigger/files/clickhouse-logs.xml"
	require.Contains(t, readFile(t, deployed(t, "compose/compose.yaml")), source+":"+mount)
	require.NoError(t, xml.Unmarshal([]byte(readFile(t, deployed(t, "compose/"+source))), &struct{}{}))
}
