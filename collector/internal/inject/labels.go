package inject

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/shared/call"
)

const labelVariable = "OUTRIGGER_LABEL"

// addLabels has the agent label its calls from the pod's labels. Whatever those are, the agent must start.
func (s *sidecar) addLabels() {
	labels := map[string]string{}
	for name, sources := range s.PodLabels {
		if i := slices.IndexFunc(sources, func(source string) bool { return s.pod.Labels[source] != "" }); i >= 0 {
			labels[name] = s.pod.Labels[sources[i]]
		}
	}
	// The agent reads a flag's variable only if the flag is not given.
	if len(labels) > 0 && slices.ContainsFunc(s.agent.Env, func(v corev1.EnvVar) bool { return v.Name == labelVariable }) {
		s.agent.Args = append(s.agent.Args, "--label=$("+labelVariable+")")
	}
	kept := call.PairsOf(labels).Map()
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if kept[name] == "" {
			s.warn("calls cannot have the label %.80q", name)
			continue
		}
		s.agent.Args = append(s.agent.Args, "--label="+name+"="+kept[name])
	}
}
