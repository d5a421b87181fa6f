package inject

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/outrigger-io/outrigger/shared/appenv"
)

// imageOf is where a reader saves the options that a container has from its image and its envFrom.
func (s *sidecar) imageOf(c corev1.Container) appenv.Image {
	sources, _ := json.Marshal(c.EnvFrom) // it was decoded from JSON
	return appenv.Image(fmt.Sprintf("%s/image-%.6x", s.TrustDir, sha256.Sum256(append(sources, c.Image...))))
}

// keepImageOptions makes the variables that would replace an image's lead to what its reader saved.
// Where the container names a variable itself, the image's value never counted.
func (s *sidecar) keepImageOptions(env environment, table []appenv.Variable) []appenv.Variable {
	if s.noImageRoots {
		// With no reader, nothing could bring back the image's ini files.
		return slices.DeleteFunc(table, func(v appenv.Variable) bool { return v.Kind == appenv.ScanPath && env.index(v.Name) < 0 })
	}
	image := s.imageOf(env.Container)
	replaces := func(name string) int {
		return slices.IndexFunc(table, func(v appenv.Variable) bool { return v.Name == name && env.index(name) < 0 })
	}
	if replaces("NODE_OPTIONS") >= 0 {
		table = append(table, image.NodeOptions())
	}
	if i := replaces(appenv.PHPScanVariable); i >= 0 {
		table[i].Value = image.PHPScanDirs() + table[i].Value
	}

	var java []string
	if replaces(appenv.JavaVariable) >= 0 {
		java = append(java, image.JavaOptions(appenv.JavaVariable))
	}
	newer := slices.IndexFunc(table, func(v appenv.Variable) bool { return v.Name == appenv.NewerJavaVariable })
	if newer >= 0 {
		java = slices.Insert(java, 0, table[newer].Value)
		table = slices.Delete(table, newer, newer+1)
	}
	if len(java) == 0 {
		return table
	}
	if env.index(appenv.NewerJavaVariable) < 0 {
		java = append(java, image.JavaOptions(appenv.NewerJavaVariable))
	}
	return append(table, appenv.Variable{Name: appenv.NewerJavaVariable, Kind: appenv.JavaOptions, Value: strings.Join(java, " ")})
}
