package main

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// image is one image, with no base. deploy/Dockerfile builds the same two.
type image struct {
	program string
	others  []string // patterns of further programs
	uid     int
}

var images = []image{
	{program: "outrigger-agent", others: []string{"outrigger-plugin-*"}, uid: 7480},
	{program: "outrigger-collector", uid: 7400},
}

// The parts of the OCI image specification that these need.
const (
	indexType    = "application/vnd.oci.image.index.v1+json"
	manifestType = "application/vnd.oci.image.manifest.v1+json"
	configType   = "application/vnd.oci.image.config.v1+json"
	layerType    = "application/vnd.oci.image.layer.v1.tar+gzip"
)

type platform struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
}

type descriptor struct {
	MediaType   string            `json:"mediaType"`
	Digest      string            `json:"digest"`
	Size        int               `json:"size"`
	Platform    platform          `json:"platform,omitzero"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// document is an index or a manifest.
type document struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Manifests     []descriptor `json:"manifests,omitempty"`
	Config        descriptor   `json:"config,omitzero"`
	Layers        []descriptor `json:"layers,omitempty"`
}

type imageConfig struct {
	platform
	Config struct {
		User            string
		Entrypoint, Env []string
	} `json:"config"`
	RootFS struct {
		Type    string   `json:"type"`
		DiffIDs []string `json:"diff_ids"`
	} `json:"rootfs"`
}

type imagesCommand struct {
	Registry string `default:"localhost" help:"What the images' names start with."`
}

func (c imagesCommand) Run(r release) error {
	for _, img := range images {
		layout := tree{}
		index := document{SchemaVersion: 2, MediaType: indexType}
		for _, name := range r.Platforms {
			if arch, ok := strings.CutPrefix(name, "linux/"); ok {
				manifest, err := img.put(layout, r.programs(name), platform{arch, "linux"})
				if err != nil {
					return err
				}
				index.Manifests = append(index.Manifests, manifest)
			}
		}
		if len(index.Manifests) == 0 {
			return errors.New("images are for Linux: add linux/amd64 or linux/arm64 to PLATFORMS")
		}
		top := layout.putBlob(indexType, encode(index))
		top.Annotations = map[string]string{
			"io.containerd.image.name":          fmt.Sprintf("%s/%s:%s", c.Registry, img.program, r.tag()),
			"org.opencontainers.image.ref.name": r.tag(),
		}
		layout.putFile("index.json", encode(document{SchemaVersion: 2, MediaType: indexType, Manifests: []descriptor{top}}))
		layout.putFile("oci-layout", []byte(`{"imageLayoutVersion":"1.0.0"}`))
		archive, err := layout.tar()
		if err != nil {
			return err
		}
		if err := r.write(fmt.Sprintf("%s-%s.oci.tar", img.program, r.tag()), archive); err != nil {
			return err
		}
	}
	return nil
}

// put adds the image for one platform to a layout, and returns its manifest.
func (img image) put(layout tree, built string, p platform) (descriptor, error) {
	root := tree{}
	for _, pattern := range append([]string{img.program}, img.others...) {
		if err := root.copy("usr/local/bin", filepath.Join(built, pattern)); err != nil {
			return descriptor{}, err
		}
	}
	root.putFile("etc/ssl/certs/ca-certificates.crt", publicRoots())
	// A new Docker volume takes its owner from the directory that it covers.
	root.put("var/lib/outrigger/", entry{mode: 0o700, uid: img.uid})
	root.put("var/run/outrigger/trust/", entry{mode: 0o755, uid: img.uid})
	layer, err := root.tar()
	if err != nil {
		return descriptor{}, err
	}

	config := imageConfig{platform: p}
	config.Config.User = fmt.Sprintf("%d:%[1]d", img.uid)
	config.Config.Entrypoint = []string{"/usr/local/bin/" + img.program}
	config.Config.Env = []string{"PATH=/usr/local/bin"}
	config.RootFS.Type, config.RootFS.DiffIDs = "layers", []string{digest(layer)}
	manifest := layout.putBlob(manifestType, encode(document{
		SchemaVersion: 2,
		MediaType:     manifestType,
		Config:        layout.putBlob(configType, encode(config)),
		Layers:        []descriptor{layout.putBlob(layerType, compress(layer))},
	}))
	manifest.Platform = p
	return manifest, nil
}

func (t tree) putBlob(mediaType string, data []byte) descriptor {
	d := descriptor{MediaType: mediaType, Digest: digest(data), Size: len(data)}
	t.putFile("blobs/"+strings.Replace(d.Digest, ":", "/", 1), data)
	return d
}

func digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func encode[T document | imageConfig](v T) []byte {
	text, _ := json.Marshal(v) // strings and numbers always encode
	return text
}

// publicRoots is Mozilla's list, without those that are only partly trusted.
func publicRoots() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
