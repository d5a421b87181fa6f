//go:build linux

package kube

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
)

// admit returns a pod as the API server would store it, and the warnings. What
// the document leaves out is filled in.
func (c *cluster) admit(t *testing.T, namespace, document string) (corev1.Pod, string) {
	t.Helper()
	p := decode[corev1.Pod](t, document)
	p.GenerateName = "test-"
	if len(p.Spec.Containers) == 0 {
		p.Spec.Containers = []corev1.Container{{Name: "app", Image: "app"}}
	}
	resp := c.create(t, core(namespace, "pods?dryRun=All"), encode(t, p))
	var admitted corev1.Pod
	resp.Decode(t, &admitted)
	return admitted, strings.Join(resp.Header.Values("Warning"), "\n")
}

func names(containers []corev1.Container) (all []string) {
	for _, c := range containers {
		all = append(all, c.Name)
	}
	return all
}

func values(c corev1.Container) map[string]string {
	env := map[string]string{}
	for _, v := range c.Env {
		env[v.Name] = v.Value
	}
	return env
}

func testAdmission(t *testing.T, c *cluster) {
	c.namespace(t, "labelled", enabled)
	c.namespace(t, "plain")
	harness.Eventually(t, "the API server to call the webhook", func() bool {
		p, _ := c.admit(t, "labelled", "{}")
		return len(p.Spec.InitContainers) > 0
	})

	t.Run("labels choose the pods", func(t *testing.T) {
		for _, row := range []struct {
			namespace, labels string
			agents            int
		}{
			{"labelled", "", 1}, {"labelled", enabled, 1}, {"labelled", "outrigger.io/inject: disabled", 0},
			{"plain", "", 0}, {"plain", enabled, 1}, {"kube-system", enabled, 0},
		} {
			p, warnings := c.admit(t, row.namespace, "metadata: {labels: {"+row.labels+"}}")
			require.Len(t, p.Spec.InitContainers, 2*row.agents, "%+v", row)
			require.Empty(t, warnings)
		}
	})

	t.Run("the pod keeps what it had", func(t *testing.T) {
		p, warnings := c.admit(t, "labelled", `
spec:
  initContainers: [{name: migrate, image: app}]
  containers:
    - name: own
      image: app
      env: [{name: NO_PROXY, value: db}, {name: JAVA_TOOL_OPTIONS, value: -Xmx1g}, {name: SSL_CERT_FILE, value: /own.pem}, {name: HTTPS_PROXY, value: "http://squid:3128"},
        {name: NODE_OPTIONS, value: --no-warnings}, {name: PYTHONPATH, value: /app}]
    - {name: hidden, image: app, envFrom: [{configMapRef: {name: settings}}]}`)
		require.Equal(t, []string{"outrigger-agent", "outrigger-roots-0", "outrigger-roots-1", "migrate"}, names(p.Spec.InitContainers))
		require.Equal(t, "http://127.0.0.1:7480", values(p.Spec.InitContainers[3])["https_proxy"])

		own, hidden := values(p.Spec.Containers[0]), values(p.Spec.Containers[1])
		require.Subset(t, strings.Split(own["NO_PROXY"], ","), []string{"db", ".svc", ".cluster.local", apiServerIP})
		require.Regexp(t, `trustStore=.* -Xmx1g$`, own["JAVA_TOOL_OPTIONS"])
		require.Equal(t, "/own.pem", own["SSL_CERT_FILE"])
		require.Equal(t, "http://squid:3128", own["HTTPS_PROXY"])
		require.NotContains(t, own, "https_proxy")
		require.Contains(t, warnings, "keeps its own HTTPS_PROXY, https_proxy, SSL_CERT_FILE")
		require.Contains(t, hidden["NO_PROXY"], ",$(NO_PROXY)")
		require.Contains(t, hidden["no_proxy"], ",$(NO_PROXY)")
		require.NotContains(t, hidden, "JAVA_TOOL_OPTIONS")
		require.Contains(t, hidden["JDK_JAVA_OPTIONS"], "trustStore=")
		require.NotContains(t, own["NO_PROXY"], "fc00::/7")
		require.LessOrEqual(t, len(own["JAVA_TOOL_OPTIONS"]), 800, "Java 8 reads 1,023, and the application needs some")
		require.Equal(t, "--require /var/run/outrigger/loader/node.cjs --no-warnings", own["NODE_OPTIONS"])
		require.Equal(t, "--require /var/run/outrigger/loader/node.cjs $(NODE_OPTIONS)", hidden["NODE_OPTIONS"])
		require.Equal(t, "/var/run/outrigger/trust/python:/app", own["PYTHONPATH"])
		require.NotContains(t, hidden, "PYTHONPATH", "it would replace the image's")
		require.Equal(t, "/var/run/outrigger/trust/python", hidden["PYTHONUSERBASE"])
		require.NotContains(t, own, "OUTRIGGER_NODE_OPTIONS", "its env replaces the image's")
		require.NotContains(t, own, "JDK_JAVA_OPTIONS")
		for reader, env := range map[int]map[string]string{1: values(p.Spec.InitContainers[3]), 2: hidden} {
			saved := p.Spec.InitContainers[reader].Command[4]
			require.Equal(t, saved+"/NODE_OPTIONS", env["OUTRIGGER_NODE_OPTIONS"])
			require.Regexp(t, "^:"+saved+"/php-0:.*:/var/run/outrigger/trust/php$", env["PHP_INI_SCAN_DIR"])
			require.Regexp(t, " @"+saved+"/JDK_JAVA_OPTIONS$", env["JDK_JAVA_OPTIONS"])
		}
		require.Equal(t, p.Spec.Containers[1].EnvFrom, p.Spec.InitContainers[2].EnvFrom)

		for _, mount := range p.Spec.Containers[0].VolumeMounts {
			require.True(t, mount.ReadOnly && (mount.Name == "outrigger-trust" || mount.Name == "outrigger-loader" || strings.HasPrefix(mount.Name, "kube-api-access")), mount.Name)
		}
		again, _ := c.admit(t, "labelled", encode(t, map[string]any{"spec": p.Spec}))
		require.Equal(t, encode(t, p.Spec.Containers), encode(t, again.Spec.Containers))
		require.Equal(t, names(p.Spec.InitContainers), names(again.Spec.InitContainers))
	})

	t.Run("each image's roots are read once", func(t *testing.T) {
		const spec = `
spec:
  volumes: [{name: ca, configMap: {name: ca}}, {name: data, emptyDir: {}}]
  containers:
    - {name: a, image: one, volumeMounts: [{name: data, mountPath: /data, subPath: file}]}
    - {name: b, image: one}
    - {name: c, image: two, volumeMounts: [{name: ca, mountPath: /etc/ssl/certs}]}`
		p, _ := c.admit(t, "labelled", spec)
		require.Equal(t, []string{"outrigger-agent", "outrigger-roots-0", "outrigger-roots-1"}, names(p.Spec.InitContainers))
		require.Equal(t, "two", p.Spec.InitContainers[2].Image)
		require.Equal(t, "/etc/ssl/certs", p.Spec.InitContainers[2].VolumeMounts[0].MountPath)
		p, _ = c.admit(t, "labelled", "metadata: {annotations: {outrigger.io/image-roots: disabled}}"+spec)
		require.Equal(t, []string{"outrigger-agent"}, names(p.Spec.InitContainers))
	})

	t.Run("hooks can be left out", func(t *testing.T) {
		p, warnings := c.admit(t, "labelled", "metadata: {annotations: {outrigger.io/hooks: disabled}}")
		require.Empty(t, warnings)
		env := values(p.Spec.Containers[0])
		require.Contains(t, env, "https_proxy")
		for _, name := range []string{"NODE_OPTIONS", "PYTHONPATH", "PYTHONUSERBASE", "PHP_INI_SCAN_DIR"} {
			require.NotContains(t, env, name)
		}
	})

	t.Run("annotations", func(t *testing.T) {
		p, warnings := c.admit(t, "labelled", `
metadata:
  annotations: {outrigger.io/mode: transparent, outrigger.io/direct-ports: "5432, 6379", outrigger.io/direct-ranges: 198.51.100.0/24,
    outrigger.io/memory-limit: 1Gi, outrigger.io/spool-volume: spool, outrigger.io/plugin-image: "plugins:1", outrigger.io/mood: good}
spec:
  volumes: [{name: spool, persistentVolumeClaim: {claimName: spool}}]`)
		require.Equal(t, []string{"outrigger-plugins", "outrigger-agent", "outrigger-redirect", "outrigger-roots-0"}, names(p.Spec.InitContainers))
		agent, redirect := p.Spec.InitContainers[1], strings.Join(p.Spec.InitContainers[2].Args, " ")
		require.Equal(t, "1Gi", agent.Resources.Limits.Memory().String())
		require.Contains(t, agent.VolumeMounts, corev1.VolumeMount{Name: "spool", MountPath: "/var/lib/outrigger"})
		require.NotContains(t, agent.Args, "--ephemeral")
		require.NotNil(t, p.Spec.SecurityContext.FSGroup)
		require.Contains(t, redirect, "198.51.100.0/24 --exempt-ports=5432,6379")
		require.Contains(t, warnings, "unknown annotation outrigger.io/mood")
	})

	t.Run("the agent fits in a pod-level budget", func(t *testing.T) {
		p, _ := c.admit(t, "labelled", "{metadata: {annotations: {outrigger.io/mode: transparent}}, spec: {resources: {limits: {memory: 200Mi}}}}")
		require.Equal(t, []string{"outrigger-agent", "outrigger-redirect", "outrigger-roots-0"}, names(p.Spec.InitContainers))
	})

	t.Run("a pod that cannot have the agent is admitted with the reason", func(t *testing.T) {
		for document, reason := range map[string]string{
			"spec: {hostNetwork: true}":                                                     "host's network",
			"spec: {os: {name: windows}}":                                                   "only on Linux",
			"spec: {volumes: [{name: outrigger-trust, emptyDir: {}}]}":                      "its own volume",
			"spec: {containers: [{name: a, image: a, ports: [{containerPort: 7480}]}]}":     "uses port 7480",
			"metadata: {annotations: {outrigger.io/mode: invisible}}":                       "want proxy or transparent",
			"metadata: {annotations: {outrigger.io/memory-request: 1Ti}}":                   "over its limit",
			"metadata: {annotations: {outrigger.io/cpu-limit: lots}}":                       "not a quantity",
			"metadata: {annotations: {outrigger.io/spool-volume: none}}":                    "no volume",
			"metadata: {annotations: {outrigger.io/secrets: ../other}}":                     "name of a Secret",
			"metadata: {annotations: {outrigger.io/direct-ports: '--agent-user=0'}}":        "not a port",
			"metadata: {annotations: {outrigger.io/direct-hosts: 'a -Dhttps.proxyHost=b'}}": "host name",
		} {
			p, warnings := c.admit(t, "labelled", document)
			require.Empty(t, p.Spec.InitContainers, document)
			require.Empty(t, p.Spec.Containers[0].Env, document)
			require.Contains(t, warnings, reason)
			require.Contains(t, p.Annotations["outrigger.io/status"], reason)
		}
	})

	t.Run("the hand-written sidecar is the injected one", func(t *testing.T) {
		byHand, _ := c.admit(t, "plain", readFile(t, filepath.Join(harness.Root(t), "deploy/kubernetes/sidecar.yaml")))
		injected, _ := c.admit(t, "labelled", "metadata: {}")
		comparable := func(p corev1.Pod) string {
			agent := p.Spec.InitContainers[0]
			agent.Image, agent.VolumeMounts = "", agent.VolumeMounts[:3]
			agent.Args = slices.DeleteFunc(agent.Args, func(arg string) bool { return strings.HasPrefix(arg, "--startup-wait") })
			reader := p.Spec.InitContainers[1]
			return encode(t, []any{agent, reader.Name, reader.Command[:3], reader.SecurityContext})
		}
		require.JSONEq(t, comparable(injected), comparable(byHand))
	})

	t.Run("the injector holds no secret of the collector's", func(t *testing.T) {
		p := c.podOf(t, home, componentLabel+"=injector")
		require.Empty(t, p.Spec.Containers[0].Env)
		for _, volume := range p.Spec.Volumes {
			require.Nil(t, volume.Projected)
			if s := volume.Secret; s != nil && s.SecretName != "outrigger-injector-tls" {
				require.Equal(t, []corev1.KeyToPath{{Key: "ca.crt", Path: "ca.crt"}}, s.Items)
			}
		}
		require.NotContains(t, c.do(t, http.MethodGet, core("labelled", "secrets"), "").Body, "outrigger")
	})
}
