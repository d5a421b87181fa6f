package cluster

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// Each client fetches a listed API, which the agent must read, and then what it must leave as it was:
// an unlisted host, one that only the image's own roots vouch for, and a Service.
func testLanguages(t *testing.T, _ *vendor) {
	const urls = " https://api.vendor.test/languages https://unlisted.vendor.test/ https://private.vendor.test/ http://outrigger-collector.outrigger.svc:7400/healthz"
	clients := map[string]string{
		"python":  "python3 get.py",
		"node":    "node get.js",
		"java 8":  work + "/languages/bin/java Trust",
		"java 17": "java Trust",
		"go":      "./get",
		"ruby":    work + "/languages/bin/ruby get.rb",
		"php":     work + "/languages/bin/php get.php",
		"curl":    `curl -fsS -w '%header{outrigger-call-id}\n' >/tmp/ids -o /dev/null -o /dev/null -o /dev/null -o /dev/null`,
	}
	n := protected(t, "languages")
	n.deploy(t, 1, pod{command: thenIdle("true"), annotations: "outrigger.io/memory-limit: 200Mi"})
	for command, want := range map[string]string{
		"node -p process.noDeprecation":                        "true",
		"java -XshowSettings:properties -version 2>&1":         "shop = own",
		work + "/languages/bin/php -i":                         "memory_limit => 77M",
		"curl -fsS http://127.0.0.1:7482/metrics | grep limit": `part="limit"} 2.097152e+08`,
	} {
		require.Contains(t, n.kubectl(t, "exec", "deployment/shop", "-c", "app", "--", "sh", "-c", command), want, "the image's options, and the agent's limit")
	}
	for name, client := range clients {
		t.Run(name, func(t *testing.T) {
			command := client + urls
			if name == "curl" {
				command += ` && sed 's/..*/true/; s/^$/false/' /tmp/ids`
			}
			require.Equal(t, "true\nfalse\nfalse\nfalse\n", n.kubectl(t, "exec", "deployment/shop", "-c", "app", "--", "sh", "-c", command))
		})
	}
	eventually(t, fmt.Sprint(len(clients), " records"), func() bool { return t.Failed() || countCalls(t, n, "") == len(clients) })
}
