package inject

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

func TestPodLabelsBecomeTheAgents(t *testing.T) {
	s := &sidecar{pod: &corev1.Pod{}, template: &template{PodLabels: map[string][]string{
		"team": {"team"}, "version": {"app.kubernetes.io/version", "version"}, "tier": {"tier"}, "no good": {"team"},
	}}}
	s.pod.Labels = map[string]string{"team": "search", "app.kubernetes.io/version": "", "version": "v41", "other": "x"}
	s.agent.Env = []corev1.EnvVar{{Name: labelVariable, Value: "cluster=eu"}}
	s.addLabels()
	require.Equal(t, []string{"--label=$(OUTRIGGER_LABEL)", "--label=team=search", "--label=version=v41"}, s.agent.Args)
	require.Len(t, s.warnings, 1)
}
