//go:build linux

package kube

import (
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
)

// refreshVolumes writes what the kubelet keeps up to date: ConfigMaps, Secrets and tokens.
func (p *pod) refreshVolumes(t *testing.T) {
	t.Helper()
	for _, volume := range p.Spec.Volumes {
		files := map[string]string{}
		switch {
		case volume.Secret != nil:
			files = pick(t, p.secret(t, volume.Secret.SecretName), volume.Secret.Items)
		case volume.ConfigMap != nil:
			files = pick(t, p.configMap(t, volume.ConfigMap.Name), volume.ConfigMap.Items)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				maps.Copy(files, p.project(t, volume.Name, source))
			}
		}
		for name, text := range files {
			p.writeFile(t, volume.Name, name, text)
		}
	}
}

func (p *pod) writeFile(t *testing.T, volume, name, text string) {
	t.Helper()
	path := filepath.Join(p.volumes[volume], name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path+".new", []byte(text), 0o644))
	require.NoError(t, os.Rename(path+".new", path))
}

func (p *pod) project(t *testing.T, volume string, source corev1.VolumeProjection) map[string]string {
	switch {
	case source.Secret != nil:
		return pick(t, p.secret(t, source.Secret.Name), source.Secret.Items)
	case source.ConfigMap != nil && source.ConfigMap.Optional != nil && *source.ConfigMap.Optional &&
		p.cluster.do(t, http.MethodGet, core(p.Namespace, "configmaps/"+source.ConfigMap.Name), "").Status == http.StatusNotFound:
		for _, item := range source.ConfigMap.Items {
			require.NoError(t, os.RemoveAll(filepath.Join(p.volumes[volume], item.Path)))
		}
		return nil
	case source.ConfigMap != nil:
		return pick(t, p.configMap(t, source.ConfigMap.Name), source.ConfigMap.Items)
	case source.ServiceAccountToken != nil:
		return map[string]string{source.ServiceAccountToken.Path: p.cluster.issue(t, p.Namespace, p.Spec.ServiceAccountName, authv1.TokenRequestSpec{
			Audiences:         strings.Fields(source.ServiceAccountToken.Audience),
			ExpirationSeconds: source.ServiceAccountToken.ExpirationSeconds,
			BoundObjectRef:    &authv1.BoundObjectReference{Kind: "Pod", APIVersion: "v1", Name: p.Name, UID: p.UID},
		})}
	}
	fields := map[string]string{"metadata.namespace": p.Namespace}
	for key, value := range p.Annotations {
		fields["metadata.annotations['"+key+"']"] = value
	}
	files := map[string]string{}
	for _, item := range source.DownwardAPI.Items {
		files[item.Path] = fields[item.FieldRef.FieldPath]
	}
	return files
}

func (p *pod) configMap(t *testing.T, name string) map[string]string {
	return get[corev1.ConfigMap](t, p.cluster, core(p.Namespace, "configmaps/"+name)).Data
}

func (p *pod) secret(t *testing.T, name string) map[string]string {
	return p.cluster.secret(t, p.Namespace, name)
}

func (c *cluster) secret(t *testing.T, namespace, name string) map[string]string {
	data := map[string]string{}
	for key, value := range get[corev1.Secret](t, c, core(namespace, "secrets/"+name)).Data {
		data[key] = string(value)
	}
	return data
}

func pick(t *testing.T, data map[string]string, items []corev1.KeyToPath) map[string]string {
	if len(items) == 0 {
		return data
	}
	files := map[string]string{}
	for _, item := range items {
		require.NotEmpty(t, data[item.Key], "no key %s", item.Key)
		files[item.Path] = data[item.Key]
	}
	return files
}
