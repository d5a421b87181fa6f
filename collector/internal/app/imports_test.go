package app

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// floors lists the collector's packages from the ground up. A package imports only from the floors below its own.
var floors = [][]string{
	{"model", "loop", "engine", "kube", "inject", "erase/needle", "edit/sandbox"},
	{"store", "retry/lifecycle", "outage", "edit/document", "api/wire", "lease", "mirror", "keyring", "suggest"},
	{"store/ledger", "store/archive", "store/admin", "store/erasure", "retry/schedule", "fleet", "impact"},
	{"retry", "breakers", "health", "fault", "holds", "auth", "restore"},
	{"ingest", "retry/dispatch", "retry/follow", "retry/chains", "alert", "audit", "edit"},
	{"maintenance", "bulk", "erase"},
	{"ops"},
	{"api", "web"},
	{"app"},
}

// onlyFor narrows who may import a package.
var onlyFor = map[string][]string{
	"api/wire": {"api", "web", "ops", "auth"},
	"engine":   {},
	"store":    {"store/ledger", "store/archive", "store/admin", "store/erasure", "ops", "app"},
}

// onlyFrom narrows what a package may import.
var onlyFrom = map[string][]string{
	"retry/lifecycle": {"model"},
	"api":             {"model", "api/wire", "auth", "ops"},
	"web":             {"model", "api/wire", "auth", "ops"},
}

func TestImportsPointOneWay(t *testing.T) {
	floorOf := func(name string) int {
		return slices.IndexFunc(floors, func(floor []string) bool { return slices.Contains(floor, name) })
	}
	for name, imports := range siblingImports(t) {
		require.GreaterOrEqual(t, floorOf(name), 0, "give %s a floor", name)
		for _, imported := range imports {
			assert.True(t, floorOf(imported) >= 0 && floorOf(imported) < floorOf(name), "%s imports %s, which is not below it", name, imported)
			if allowed, narrowed := onlyFor[imported]; narrowed {
				assert.Contains(t, allowed, name, "the importers of %s", imported)
			}
			if allowed, narrowed := onlyFrom[name]; narrowed {
				assert.Contains(t, allowed, imported, "the imports of %s", name)
			}
		}
	}
}

// siblingImports maps each package under internal, but for test helpers, to those of them that it imports.
func siblingImports(t *testing.T) map[string][]string {
	const prefix = "github.com/outrigger-io/outrigger/collector/internal/"
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, prefix+"...").Output()
	require.NoError(t, err)
	packages := map[string][]string{}
	for line := range strings.Lines(string(listing)) {
		var names []string
		for path := range strings.FieldsSeq(line) {
			if name, sibling := strings.CutPrefix(path, prefix); sibling {
				names = append(names, name)
			}
		}
		if !strings.HasSuffix(names[0], "test") {
			packages[names[0]] = names[1:]
		}
	}
	require.NotEmpty(t, packages)
	return packages
}
