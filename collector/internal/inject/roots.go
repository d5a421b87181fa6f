package inject

import (
	"fmt"
	"path"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

func (s *sidecar) setImageRoots(value string) error {
	if value != "enabled" && value != "disabled" {
		return fmt.Errorf("want enabled or disabled, not %q", value)
	}
	s.noImageRoots = value == "disabled"
	return nil
}

// addRootReaders keeps what the application trusts. Our variables replace an image's roots
// and options, which cannot be seen from here, so the agent's program runs once in each image to fetch them.
func (s *sidecar) addRootReaders() {
	s.agent.Args = append(s.agent.Args, "--trust-helper")
	var readers []corev1.Container
	for _, c := range slices.Concat(s.pod.Spec.InitContainers, s.pod.Spec.Containers) {
		reader := s.helper("", c.Image)
		reader.ImagePullPolicy = c.ImagePullPolicy
		reader.WorkingDir = "/" // the image's may be closed to our user
		reader.Command = []string{path.Join(s.TrustDir, appenv.HelperFile), "roots", s.TrustDir, "--save-options", string(s.imageOf(c))}
		reader.EnvFrom = c.EnvFrom
		reader.VolumeMounts = append(slices.DeleteFunc(slices.Clone(c.VolumeMounts), s.holdsNoRoots), corev1.VolumeMount{Name: trustVolume, MountPath: s.TrustDir})
		if !slices.ContainsFunc(readers, func(r corev1.Container) bool { return reflect.DeepEqual(r, reader) }) {
			readers = append(readers, reader)
		}
	}
	for i, reader := range readers {
		reader.Name = fmt.Sprint("outrigger-roots-", i)
		s.after = append(s.after, reader)
	}
}

// holdsNoRoots leaves out the volumes that a container may yet fill, since mounting part of one would create it.
func (s *sidecar) holdsNoRoots(mount corev1.VolumeMount) bool {
	return mount.SubPathExpr != "" || !slices.ContainsFunc(s.pod.Spec.Volumes, func(v corev1.Volume) bool {
		return v.Name == mount.Name && (v.ConfigMap != nil || v.Secret != nil || v.Projected != nil)
	})
}
