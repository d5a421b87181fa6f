package reference

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReferenceOfLimits(t *testing.T) {
	page := manual.New("Limits")
	page.Say("These are fixed. The [policy](policy.md) has those that you can set.")
	for _, part := range [][2]string{{"The agent", "agent"}, {"The collector", "collector/internal"}, {"Both", "shared"}} {
		page.Section(part[0])
		page.Table("What", "Limit")
		inspect(t, part[1], func(node ast.Node) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				if _, what, limited := strings.Cut("\n"+spec.Doc.Text(), "\nLimit: "); limited {
					page.Row(sentence(what), amount(t, types.ExprString(spec.Values[0])))
				}
			}
		})
	}
	page.Check(t, "limits.md")
}

var units = strings.NewReplacer("time.Millisecond", "1e6", "time.Second", "1e9", "time.Minute", "60e9", "time.Hour", "3600e9", "day", "86400e9")

// amount takes a shift by 10 or 20 for a size.
func amount(t *testing.T, expression string) string {
	result, err := types.Eval(token.NewFileSet(), nil, token.NoPos, units.Replace(expression))
	require.NoError(t, err, expression)
	n, _ := constant.Int64Val(constant.ToInt(result.Value))
	switch {
	case units.Replace(expression) != expression:
		return policy.FormatDuration(time.Duration(n))
	case strings.HasSuffix(expression, "<< 20"):
		return fmt.Sprint(n>>20, " MiB")
	case strings.HasSuffix(expression, "<< 10"):
		return fmt.Sprint(n>>10, " KiB")
	}
	return fmt.Sprint(n)
}
