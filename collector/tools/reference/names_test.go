package reference

import (
	"go/ast"
	"go/types"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReferenceOfNames(t *testing.T) {
	page := manual.New("Names")
	// kind is the constants' type, or how their names begin.
	section := func(title, path, kind string) {
		page.Section(title)
		page.Table("Name", "Meaning")
		found := false
		inspect(t, path, func(node ast.Node) {
			spec, ok := node.(*ast.ValueSpec)
			if !ok || len(spec.Values) != 1 || literal(spec.Values[0]) == "" {
				return
			}
			if spec.Type != nil && types.ExprString(spec.Type) == kind || spec.Type == nil && strings.HasPrefix(spec.Names[0].Name, kind) {
				require.NotNil(t, spec.Comment, "%s needs a comment at the end of its line", spec.Names[0])
				page.Row(manual.Code(literal(spec.Values[0])), sentence(spec.Comment.Text()))
				found = true
			}
		})
		require.True(t, found, title)
	}
	section("Headers", "shared/call/vocabulary.go", "Header")
	section("States", "shared/call", "State")

	page.Section("Reasons")
	page.Table("Name", "Why", "What happens next")
	for _, reason := range wire.Reasons() {
		told := wire.Explain(call.Retrying, reason)
		if reason == call.ReasonUnlisted {
			ended := wire.Explain(call.Failed, reason)
			page.Row(manual.Code(string(reason))+", ended", ended.Why, ended.Next)
		}
		page.Row(manual.Code(string(reason)), told.Why, told.Next)
	}

	section("Outcomes", "shared/call", "Outcome")
	section("Causes", "shared/call", "Cause")
	section("A breaker's reasons", "shared/breaker", "Reason")
	section("Alerts", "shared/policy", "Event")
	section("Audited actions", "collector/internal/model", "AuditAction")
	section("Audited results", "collector/internal/model", "AuditResult")
	section("REST error codes", "collector/internal/api/wire", "Code")
	section("Exit codes", "collector/cmd/outrigger/internal/cli/exit.go", "exit")
	page.Check(t, "names.md")
}

func TestReferenceOfMetrics(t *testing.T) {
	page := manual.New("Metrics")
	page.Say("A series with labels is absent until it has counted something. Every collector reports the whole fleet's gauges, so take their maximum. Those about an API have the labels `api` and `owner`.")
	for _, program := range []string{"agent", "collector"} {
		page.Section("The " + program)
		page.Table("Metric", "Meaning")
		inspect(t, program+"/internal", func(node ast.Node) {
			made, ok := node.(*ast.CallExpr)
			if !ok || len(made.Args) < 2 || !strings.HasPrefix(literal(made.Args[0]), "outrigger_") {
				return
			}
			name, meaning := literal(made.Args[0]), literal(made.Args[1])
			for _, argument := range made.Args {
				if option, ok := argument.(*ast.CallExpr); ok && types.ExprString(option.Fun) == "metric.WithDescription" {
					meaning = literal(option.Args[0])
				} else if types.ExprString(argument) == `metric.WithUnit("s")` {
					name += "_seconds"
				}
			}
			if strings.HasSuffix(types.ExprString(made.Fun), "Counter") {
				name += "_total"
			}
			require.NotEmpty(t, meaning, name)
			page.Row(manual.Code(name), manual.Plain(meaning))
		})
	}
	page.Check(t, "metrics.md")
}
