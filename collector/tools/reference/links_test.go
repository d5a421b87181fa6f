package reference

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

var (
	link    = regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	dropped = regexp.MustCompile(`[^\w -]`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		return string(text)
	}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/reference/*.md"} {
		pages, _ := filepath.Glob(filepath.Join(manual.Root(t), pattern))
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, found := range link.FindAllStringSubmatch(read(page), -1) {
				target := filepath.Join(filepath.Dir(page), found[1])
				if found[1] == "" {
					target = page
				}
				if _, err := os.Stat(target); !assert.NoError(t, err, page) || found[2] == "" {
					continue
				}
				var anchors []string
				for _, title := range heading.FindAllStringSubmatch(read(target), -1) {
					anchors = append(anchors, strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
				}
				assert.Contains(t, anchors, found[2], "%s links to %s", page, target)
			}
		}
	}
}
