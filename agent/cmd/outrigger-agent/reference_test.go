package main

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReferenceOfFlags(t *testing.T) {
	page := manual.New("The agent's flags")
	var describe func(*cobra.Command)
	describe = func(command *cobra.Command) {
		page.Section(manual.Code(command.CommandPath()))
		if command.Long == "" {
			command.Long = command.Short
		}
		page.Say(command.Long)
		if flags := command.LocalFlags(); flags.HasFlags() {
			page.Table("Flag", "Default", "Meaning")
			flags.VisitAll(func(flag *pflag.Flag) {
				value, meaning := pflag.UnquoteUsage(flag)
				page.Row(manual.Code(strings.TrimSpace("--"+flag.Name+" "+value)), manual.Code(strings.Trim(flag.DefValue, "[]")), manual.Plain(meaning))
			})
		}
		for _, child := range command.Commands() {
			describe(child)
		}
	}
	describe(newCommand(nil))
	page.Check(t, "agent.md")
}
