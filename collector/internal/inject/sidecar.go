package inject

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

// Annotations that the injector writes.
const (
	statusAnnotation   = "outrigger.io/status"
	warningsAnnotation = "outrigger.io/warnings"
	// caAnnotation reaches the agent as a file through the downward API, so that
	// nothing has to be copied into the pod's namespace.
	caAnnotation = "outrigger.io/collector-ca"
	// evictAnnotation stops our emptyDirs from pinning the pod to its node.
	evictAnnotation = "cluster-autoscaler.kubernetes.io/safe-to-evict-local-volumes"
)

// sidecar is the template as adjusted for one pod.
type sidecar struct {
	*template
	pod         *corev1.Pod
	collectorCA string

	agent         corev1.Container
	before, after []corev1.Container // init containers round the agent
	volumes       []corev1.Volume
	transparent   bool
	persistent    bool
	noHooks       bool
	noImageRoots  bool
	directHosts   []string
	directRanges  []string
	directPorts   []string
	resources     corev1.ResourceRequirements // of each added container, before annotations
	warnings      []string
}

// newSidecar fails if the pod cannot have the agent, or would be invalid with it.
func newSidecar(t *template, pod *corev1.Pod, collectorCA string) (*sidecar, error) {
	if pod.Spec.HostNetwork {
		return nil, errors.New("the pod uses the host's network")
	}
	if pod.Spec.OS != nil && pod.Spec.OS.Name != corev1.Linux || pod.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows) {
		return nil, errors.New("the agent runs only on Linux")
	}
	s := &sidecar{
		template: t, pod: pod, collectorCA: collectorCA,
		agent:       *t.Agent.DeepCopy(),
		resources:   t.Agent.Resources,
		volumes:     slices.Clone(t.Volumes),
		directHosts: slices.Clone(t.DirectHosts),
	}
	s.agent.RestartPolicy = new(corev1.ContainerRestartPolicyAlways) // a native sidecar
	if pod.Spec.Resources != nil {
		s.resources = corev1.ResourceRequirements{} // the defaults might not fit in the pod's budget
	}
	s.agent.Resources = *s.resources.DeepCopy()
	for _, prefix := range t.DirectRanges {
		s.directRanges = append(s.directRanges, prefix.String())
	}
	if err := s.applyAnnotations(); err != nil {
		return nil, err
	}
	s.addLabels()
	if !s.persistent {
		s.agent.Args = append(s.agent.Args, "--ephemeral")
	}
	if s.transparent {
		s.addRedirect()
	}
	if !s.noImageRoots {
		s.addRootReaders()
	}
	if s.hooksNode() {
		s.addLoader()
	}
	return s, s.checkClashes()
}

// addRedirect installs the rules once the agent is up, and before any container of the application.
func (s *sidecar) addRedirect() {
	s.agent.Args = append(s.agent.Args, "--transparent=127.0.0.1:7481,[::1]:7481")
	redirect := s.helper("outrigger-redirect", s.agent.Image)
	redirect.ImagePullPolicy = s.agent.ImagePullPolicy
	redirect.Args = []string{"redirect", "install", "--agent-user=" + strconv.FormatInt(s.agentUID, 10)}
	if len(s.directRanges) > 0 {
		redirect.Args = append(redirect.Args, "--exempt-ranges="+strings.Join(s.directRanges, ","))
	}
	if len(s.directPorts) > 0 {
		redirect.Args = append(redirect.Args, "--exempt-ports="+strings.Join(s.directPorts, ","))
	}
	redirect.SecurityContext.RunAsUser = new(int64(0))
	redirect.SecurityContext.RunAsNonRoot = new(false)
	redirect.SecurityContext.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}, Add: []corev1.Capability{"NET_ADMIN"}}
	s.after = append(s.after, redirect)
}

// helper is a one-off init container, confined as the agent is.
func (s *sidecar) helper(name, image string) corev1.Container {
	return corev1.Container{Name: name, Image: image, Resources: *s.resources.DeepCopy(), SecurityContext: s.agent.SecurityContext.DeepCopy()}
}

func (s *sidecar) checkClashes() error {
	spec := s.pod.Spec
	for _, ours := range s.volumes {
		if slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.Name == ours.Name }) {
			return fmt.Errorf("the pod has its own volume named %s", ours.Name)
		}
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if slices.ContainsFunc(slices.Concat(s.before, s.after), func(ours corev1.Container) bool { return ours.Name == c.Name }) {
			return fmt.Errorf("the pod has its own container named %s", c.Name)
		}
		for _, mount := range c.VolumeMounts {
			if mount.MountPath == s.TrustDir || mount.MountPath == loaderDir {
				return fmt.Errorf("container %s has its own mount at %s", c.Name, mount.MountPath)
			}
			if s.persistent && mount.Name == s.pod.Annotations[spoolAnnotation] {
				return fmt.Errorf("container %s mounts the spool's volume, which holds the agent's keys", c.Name)
			}
		}
		for _, port := range c.Ports {
			if port.ContainerPort >= 7480 && port.ContainerPort <= 7482 {
				return fmt.Errorf("container %s uses port %d, and the agent needs 7480 to 7482", c.Name, port.ContainerPort)
			}
		}
		if uid := userOf(spec, c); s.transparent && uid != nil && *uid == s.agentUID {
			s.warn("container %s runs as the agent's user %d, so its traffic is not redirected", c.Name, *uid)
		}
	}
	return nil
}

func userOf(spec corev1.PodSpec, c corev1.Container) *int64 {
	switch {
	case c.SecurityContext != nil && c.SecurityContext.RunAsUser != nil:
		return c.SecurityContext.RunAsUser
	case spec.SecurityContext != nil:
		return spec.SecurityContext.RunAsUser
	}
	return nil
}

func (s *sidecar) warn(format string, args ...any) {
	s.warnings = append(s.warnings, "outrigger: "+fmt.Sprintf(format, args...))
}

func (s *sidecar) patch() patch {
	var p patch
	spec := s.pod.Spec
	for i, c := range spec.InitContainers {
		s.connect(&p, "/spec/initContainers/"+strconv.Itoa(i), c)
	}
	for i, c := range spec.Containers {
		s.connect(&p, "/spec/containers/"+strconv.Itoa(i), c)
	}
	insert(&p, "/spec/initContainers", len(spec.InitContainers), 0, slices.Concat(s.before, []corev1.Container{s.agent}, s.after)...)
	insert(&p, "/spec/volumes", len(spec.Volumes), len(spec.Volumes), s.volumes...)

	// A fresh persistent volume belongs to root unless the pod names a group.
	switch {
	case s.persistent && spec.SecurityContext == nil:
		p.add("/spec/securityContext", corev1.PodSecurityContext{FSGroup: &s.agentUID})
	case s.persistent && spec.SecurityContext.FSGroup == nil:
		p.add("/spec/securityContext/fsGroup", s.agentUID)
	}

	evictable := split(s.pod.Annotations[evictAnnotation])
	for _, v := range s.volumes {
		if v.EmptyDir != nil {
			evictable = append(evictable, v.Name)
		}
	}
	annotations := map[string]string{statusAnnotation: "injected", caAnnotation: s.collectorCA, evictAnnotation: strings.Join(evictable, ",")}
	if s.hooksNode() {
		annotations[loaderAnnotation] = appenv.NodeLoader
	}
	if len(s.warnings) > 0 {
		annotations[warningsAnnotation] = fmt.Sprintf("%.4000s", strings.Join(s.warnings, "\n"))
	}
	p.annotate(s.pod, annotations)
	return p
}
