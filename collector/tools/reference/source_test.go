package reference

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

// inspect visits the nodes of the Go files at or below a path of the repository, leaving out tests.
func inspect(t *testing.T, below string, visit func(ast.Node)) {
	require.NoError(t, filepath.WalkDir(filepath.Join(manual.Root(t), below), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments|parser.SkipObjectResolution)
		for node := range ast.Preorder(file) {
			if group, ok := node.(*ast.GenDecl); ok && group.Tok == token.CONST && !group.Lparen.IsValid() {
				group.Specs[0].(*ast.ValueSpec).Doc = group.Doc
			}
			visit(node)
		}
		return err
	}))
}

// literal is the text of a string or a number, or empty for any other node.
func literal(node ast.Node) string {
	value, ok := node.(*ast.BasicLit)
	if !ok {
		return ""
	}
	if text, err := strconv.Unquote(value.Value); err == nil {
		return text
	}
	return value.Value
}

// sentence makes one of a comment.
func sentence(comment string) string {
	comment = strings.TrimSuffix(strings.TrimSpace(comment), ".")
	return manual.Plain(strings.ToUpper(comment[:1])+comment[1:]) + "."
}
