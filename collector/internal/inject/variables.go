package inject

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

// connect points one of the application's containers at the agent. The
// container's own values are added to or kept, never replaced.
func (s *sidecar) connect(p *patch, path string, c corev1.Container) {
	env := environment{c}
	mounts := []corev1.VolumeMount{{Name: trustVolume, MountPath: s.TrustDir, ReadOnly: true}}
	settings := appenv.Settings{
		TrustDir: s.TrustDir, NoProxy: slices.Concat(s.directHosts, s.directRanges),
		// A reference to a variable that turns out to be unset stays as text, and would stop a JVM from starting.
		KeepJavaVariable: env.hidden(appenv.JavaVariable),
	}
	if !s.transparent {
		settings.Proxy = s.proxyURL
	}
	if s.hooksNode() {
		settings.NodeLoader = loaderDir + "/" + loaderFile
		mounts = append(mounts, corev1.VolumeMount{Name: loaderVolume, MountPath: loaderDir, ReadOnly: true})
	}
	insert(p, path+"/volumeMounts", len(c.VolumeMounts), len(c.VolumeMounts), mounts...)

	var added []corev1.EnvVar
	var kept []string
	for _, v := range s.keepImageOptions(env, appenv.Variables(settings, env.literal)) {
		switch i := env.index(v.Name); {
		case (v.Kind == appenv.SearchPath || v.Kind == appenv.ScanPath) && s.noHooks:
		case v.Kind == appenv.SearchPath && i < 0:
			// Setting PYTHONPATH would replace the image's, without which the application may not start.
			if env.index(pythonUserBase) < 0 {
				added = append(added, corev1.EnvVar{Name: pythonUserBase, Value: v.Value})
			} else {
				kept = append(kept, pythonUserBase)
			}
		case (v.Kind == appenv.SearchPath || v.Kind == appenv.NodeOptions) && env.hidden(v.Name):
			// If the reference stays as text, Python finds no such directory, and Node stops reading options there.
			value, _ := v.AddTo("$(" + v.Name + ")")
			added = append(added, corev1.EnvVar{Name: v.Name, Value: value})
		case v.Kind == appenv.HostList && env.hidden(v.Name):
			// The kubelet expands the reference. If unset it stays as text, and matches no host.
			// Clients read one spelling only, so each gets what either held.
			added = append(added, corev1.EnvVar{Name: v.Name, Value: v.Value + ",$(NO_PROXY),$(no_proxy)"})
		case v.Kind == appenv.Proxy && env.hasOwnProxy(v):
			kept = append(kept, v.Name)
		case i < 0:
			added = append(added, corev1.EnvVar{Name: v.Name, Value: v.Value})
		case c.Env[i].ValueFrom != nil:
			kept = append(kept, v.Name)
		case c.Env[i].Value == "":
			p.add(path+"/env/"+strconv.Itoa(i)+"/value", v.WhenEmpty())
		default:
			if value, ok := v.AddTo(c.Env[i].Value); ok {
				p.add(path+"/env/"+strconv.Itoa(i)+"/value", value)
			} else {
				kept = append(kept, v.Name)
			}
		}
	}
	insert(p, path+"/env", len(c.Env), len(c.Env), added...)

	if strings.Contains(env.literal(appenv.JavaVariable), "-Djavax.net.ssl.trustStore=") {
		kept = append(kept, "Java trust store")
	}
	if len(kept) > 0 {
		s.warn("container %s keeps its own %s; its calls may miss the agent, or not trust it", c.Name, strings.Join(kept, ", "))
	}
}

const pythonUserBase = "PYTHONUSERBASE"

// environment is what can be known of a container's variables at admission.
type environment struct{ corev1.Container }

// index finds the entry that takes effect, which is the last, or returns -1.
func (e environment) index(name string) int {
	for i, v := range slices.Backward(e.Env) {
		if v.Name == name {
			return i
		}
	}
	return -1
}

func (e environment) literal(name string) string {
	if i := e.index(name); i >= 0 {
		return e.Env[i].Value
	}
	return ""
}

// hidden reports whether name may get a value from a ConfigMap or a Secret.
func (e environment) hidden(name string) bool {
	if i := e.index(name); i >= 0 {
		return e.Env[i].ValueFrom != nil
	}
	return len(e.EnvFrom) > 0
}

// hasOwnProxy looks at both spellings, because setting one overrides the other in some clients.
func (e environment) hasOwnProxy(ours appenv.Variable) bool {
	return slices.ContainsFunc(e.Env, func(v corev1.EnvVar) bool {
		return strings.EqualFold(v.Name, ours.Name) && (v.ValueFrom != nil || v.Value != "" && v.Value != ours.Value)
	})
}
