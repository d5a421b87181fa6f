// Command pack makes release files from built programs, for `make dist` and
// `make images`. It needs no tar, Helm or container engine, and the same input
// gives the same bytes.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

type release struct {
	Version   string   `required:"" help:"The version that the programs were built with."`
	Built     string   `required:"" help:"Directory with the programs, in one OS-ARCH directory for each platform."`
	Out       string   `required:"" help:"Directory for the results."`
	Platforms []string `required:"" sep:" " help:"OS/ARCH pairs."`
}

func main() {
	var cli struct {
		Release release       `embed:""`
		Dist    distCommand   `cmd:"" help:"An archive for each platform, and the chart. Run it at the top of the repository."`
		Images  imagesCommand `cmd:"" help:"OCI archives of the agent and the collector."`
	}
	ctx := kong.Parse(&cli)
	ctx.FatalIfErrorf(os.MkdirAll(cli.Release.Out, 0o755))
	ctx.FatalIfErrorf(ctx.Run(cli.Release))
	ctx.FatalIfErrorf(cli.Release.writeChecksums())
}

func (r release) programs(platform string) string {
	return filepath.Join(r.Built, strings.ReplaceAll(platform, "/", "-"))
}

// tag is the version as an image's tag may spell it.
func (r release) tag() string {
	return regexp.MustCompile(`[^\w.-]`).ReplaceAllString(r.Version, "_")
}

func (r release) write(name string, data []byte) error {
	path := filepath.Join(r.Out, name)
	fmt.Println(path)
	return os.WriteFile(path, data, 0o644)
}

func (r release) writeChecksums() error {
	entries, err := os.ReadDir(r.Out)
	if err != nil {
		return err
	}
	var sums bytes.Buffer
	for _, entry := range entries {
		if !slices.Contains([]string{".gz", ".tgz", ".tar"}, filepath.Ext(entry.Name())) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(r.Out, entry.Name()))
		if err != nil {
			return err
		}
		fmt.Fprintf(&sums, "%x  %s\n", sha256.Sum256(data), entry.Name())
	}
	return r.write("SHA256SUMS", sums.Bytes())
}
