package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	semanticVersion = regexp.MustCompile(`^\d+\.\d+\.\d+(-[0-9A-Za-z.-]+)?$`)
	chartVersion    = regexp.MustCompile(`(?m)^version: (.*)$`)
	chartAppVersion = regexp.MustCompile(`(?m)^appVersion: .*$`)
)

type distCommand struct{}

func (distCommand) Run(r release) error {
	for _, platform := range r.Platforms {
		top := fmt.Sprintf("outrigger-%s-%s", r.tag(), strings.ReplaceAll(platform, "/", "-"))
		files := tree{}
		err := errors.Join(
			files.copy(top+"/bin", filepath.Join(r.programs(platform), "outrigger*")),
			files.copy(top, "LICENSE"),
			files.copy(top, "docs"),
			files.copy(top+"/deploy", "deploy/systemd"),
			files.copy(top+"/deploy", "deploy/kubernetes"),
		)
		if err != nil {
			return err
		}
		if err := r.writeArchive(top+".tar.gz", files); err != nil {
			return err
		}
	}
	return r.writeChart()
}

// writeChart stamps the chart to use this release's images. A build that is not
// from a tag keeps the chart's own version, which Helm needs to be semantic.
func (r release) writeChart() error {
	files := tree{}
	if err := files.copy(".", "deploy/helm/outrigger"); err != nil {
		return err
	}
	const name = "outrigger/Chart.yaml"
	chart := chartAppVersion.ReplaceAllLiteralString(string(files[name].data), fmt.Sprintf("appVersion: %q", r.tag()))
	version := strings.TrimPrefix(r.Version, "v")
	if !semanticVersion.MatchString(version) {
		version = chartVersion.FindStringSubmatch(chart)[1]
	}
	files.putFile(name, []byte(chartVersion.ReplaceAllLiteralString(chart, "version: "+version)))
	return r.writeArchive("outrigger-"+version+".tgz", files)
}

func (r release) writeArchive(name string, files tree) error {
	archive, err := files.tar()
	if err != nil {
		return err
	}
	return r.write(name, compress(archive))
}
