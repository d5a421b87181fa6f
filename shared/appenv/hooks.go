package appenv

import (
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

// Places in the trust directory.
const (
	nodeHook    = "node/hook.cjs"
	pythonHooks = "python"
)

//go:embed hooks/node/*.cjs hooks/php/*.ini hooks/python/*.py hooks/python/user/site-packages/outrigger*
var hooks embed.FS

// NodeLoader is what Node preloads. It loads the hook if it can.
//
//go:embed hooks/node/loader.cjs
var NodeLoader string

// NodeLoaderFile is its place among the Hooks.
const NodeLoaderFile = "node/loader.cjs"

// Hooks are the files that an agent publishes in its trust directory for Node, Python and PHP.
func Hooks() (fs.FS, error) { return fs.Sub(hooks, "hooks") }

// HookLinks maps the symbolic links that go beside the Hooks to their targets.
// With them the value of PYTHONPATH also serves as PYTHONUSERBASE, under which
// each version of Python looks in a directory of its own.
func HookLinks() map[string]string {
	versions := []string{"2.7"}
	for minor := 4; minor <= 24; minor++ {
		versions = append(versions, fmt.Sprintf("3.%d", minor))
		if minor >= 13 {
			versions = append(versions, fmt.Sprintf("3.%dt", minor))
		}
	}
	links := map[string]string{}
	for _, version := range versions {
		links[pythonHooks+"/lib/python"+version] = "../user"
	}
	return links
}

func nodePreload(file string) string {
	if strings.ContainsAny(file, ` "\`) {
		file = `"` + strings.NewReplacer(`"`, `\"`, `\`, `\\`).Replace(file) + `"`
	}
	return "--require " + file
}
