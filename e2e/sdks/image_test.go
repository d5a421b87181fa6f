package sdks

import (
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/appenv"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// An image's own settings are replaced by a pod's, and must come back by way of what its reader saved.
func TestOwnSettingsAreKept(t *testing.T) {
	t.Parallel()
	listed, private := harness.NewTLSVendor(t), harness.NewTLSVendor(t)
	stack := harness.Up(t, fmt.Sprintf(`apis: [{name: listed, match: ["%s/*"], tls: {ca_file: %q}}]`, listed.URL, listed.CAFile))
	agent, own := stack.Agents[0].AgentInfo, t.TempDir()
	trust := filepath.Dir(agent.CABundle)
	php := testenv.Tool(t, "php", "php-cli php-curl")
	harness.WriteFile(t, filepath.Join(own, "own.ini"), "memory_limit = 77M\ncurl.cainfo = \""+private.CAFile+"\" ; ours\n")
	harness.WriteFile(t, filepath.Join(own, "own.cjs"), `console.log("own")`)
	run := func(t *testing.T, env []string, command ...string) string {
		t.Helper()
		result := harness.Run(t, append(clean("LISTED="+listed.URL, "PRIVATE="+private.URL), env...), command...)
		require.Zero(t, result.Code, result.Stdout+result.Stderr)
		return result.Stdout
	}
	const phpCalls = `echo ini_get("memory_limit"); foreach (["LISTED", "PRIVATE"] as $name) {
		$call = curl_init(getenv($name)); curl_setopt_array($call, [CURLOPT_HEADER => true, CURLOPT_RETURNTRANSFER => true]);
		$reply = curl_exec($call); echo $reply ? (stripos($reply, "Outrigger-Call-Id") ? " read" : " direct") : curl_error($call); }`

	t.Run("PHP under exec", func(t *testing.T) {
		require.Equal(t, "77M read direct", run(t, []string{"PHP_INI_SCAN_DIR=:" + own}, underExec(t, stack, php, "-r", phpCalls)...))
		scanned := run(t, []string{"PHP_INI_SCAN_DIR="}, underExec(t, stack, php, "-r", "echo php_ini_scanned_files();")...)
		require.Equal(t, filepath.Join(trust, "php/outrigger.ini"), strings.TrimSpace(scanned))
	})

	image := appenv.Image(filepath.Join(t.TempDir(), "image"))
	run(t, []string{
		"PHP_INI_SCAN_DIR=:" + own, "NODE_OPTIONS=--max-old-space-size=77 --require " + filepath.Join(own, "own.cjs"),
		`JAVA_TOOL_OPTIONS=-Xmx77m -Dshop='a "b" \c' -Djavax.net.ssl.trustStore=/own.jks`,
	}, harness.Bin(t, "outrigger-agent"), "roots", trust, "--save-options", string(image))
	proxy, err := url.Parse(agent.Proxy)
	require.NoError(t, err)
	loader := filepath.Join(trust, appenv.NodeLoaderFile)
	pod := []string{appenv.NewerJavaVariable + "=" + image.JavaOptions(appenv.JavaVariable) + " " + image.JavaOptions(appenv.NewerJavaVariable)}
	for _, v := range append(appenv.Variables(appenv.Settings{Proxy: proxy, TrustDir: trust, NodeLoader: loader}, func(string) string { return "" }), image.NodeOptions()) {
		if v.Kind == appenv.ScanPath {
			v.Value = image.PHPScanDirs() + v.Value
		}
		pod = append(pod, v.Name+"="+v.Value)
	}

	t.Run("PHP in a pod", func(t *testing.T) { require.Equal(t, "77M read direct", run(t, pod, php, "-r", phpCalls)) })

	t.Run("Java in a pod", func(t *testing.T) {
		settings := run(t, pod, "sh", "-c", `"$0" -XshowSettings:all -version 2>&1`, testenv.Tool(t, "java", "default-jdk-headless"))
		require.Regexp(t, `Max. Heap Size: 7[78]\.00M`, settings)
		require.Contains(t, settings, `shop = a "b" \c`)
		require.Contains(t, settings, "trustStore = "+filepath.Join(trust, appenv.JavaStoreFile))
	})

	t.Run("Node in a pod", func(t *testing.T) {
		const script = `fetch(process.env.LISTED).then((r) => console.log(r.headers.has("outrigger-call-id"),
			require("v8").getHeapStatistics().heap_size_limit < 300e6, process.argv.at(-1), process.title))`
		file := filepath.Join(own, "app.cjs")
		harness.WriteFile(t, file, script)
		require.Equal(t, "own\ntrue true --flag shop\n", run(t, pod, node(t), "--title=shop", file, "--flag"))
		require.Equal(t, "own\ntrue true --flag shop\n", run(t, pod, node(t), "--title=shop", "-e", script, "--", "--flag"))
		appended := append(pod[:len(pod):len(pod)], "NODE_OPTIONS=--require "+loader+" $(NODE_OPTIONS) --title=added")
		require.Equal(t, "own\ntrue true last added\n", run(t, appended, node(t), file, "last"))

		app := exec.CommandContext(t.Context(), node(t), "-e", `process.on("SIGTERM", () => process.exit(7)); console.log("up"); setTimeout(() => {}, 6e4)`)
		app.Env = pod
		output, err := app.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, app.Start())
		_, err = fmt.Fscanf(output, "own\nup\n")
		require.NoError(t, err)
		require.NoError(t, app.Process.Signal(syscall.SIGTERM))
		require.EqualError(t, app.Wait(), "exit status 7")
	})
}
