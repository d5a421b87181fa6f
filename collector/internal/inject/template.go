package inject

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/netip"
	"net/url"
	"os"

	corev1 "k8s.io/api/core/v1"
)

const templateVersion = 1

// Volumes of the template that the injector refers to.
const (
	stateVolume = "outrigger-state"
	trustVolume = "outrigger-trust"
)

// template is the sidecar as the Helm chart defines it. The chart's relay is
// rendered from the same definition.
type template struct {
	Version      int              `json:"version"`
	Agent        corev1.Container `json:"agent"`
	Volumes      []corev1.Volume  `json:"volumes"`
	Proxy        string           `json:"proxy"`
	TrustDir     string           `json:"trustDir"`
	DirectHosts  []string         `json:"directHosts"`
	DirectRanges []netip.Prefix   `json:"directRanges"`
	// PodLabels has, for each label of calls, the pod's labels that may give its value. The first that is set does.
	PodLabels map[string][]string `json:"podLabels"`

	proxyURL *url.URL
	agentUID int64
}

func loadTemplate(path string) (*template, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	t := &template{}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(t); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if t.Version != templateVersion {
		return nil, fmt.Errorf("%s: version %d, but this injector reads version %d; use the chart that came with it", path, t.Version, templateVersion)
	}
	if t.proxyURL, err = url.Parse(t.Proxy); err != nil || t.proxyURL.Port() == "" {
		return nil, fmt.Errorf("%s: proxy must be http://HOST:PORT", path)
	}
	if t.Agent.SecurityContext == nil || t.Agent.SecurityContext.RunAsUser == nil {
		return nil, fmt.Errorf("%s: the agent needs securityContext.runAsUser", path)
	}
	t.agentUID = *t.Agent.SecurityContext.RunAsUser
	return t, nil
}
