package cli

import (
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/collector/internal/app"
	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReferenceOfCommands(t *testing.T) {
	page := manual.New("The CLI")
	page.Say("A command that operates a collector also takes these. Without `--url` it uses the `outrigger up` of `--dir`, whose token is never sent elsewhere.")
	commands := kong.Must(&root{}, kong.Name("outrigger"), kong.Vars{"version": ""}).Model.Leaves(true)
	common := slices.DeleteFunc(kong.Must(&remote{}).Model.Flags, func(f *kong.Flag) bool { return f.Name == "help" })
	flagTable(page, nil, common)
	for _, command := range commands {
		page.Section(manual.Code(command.FullPath()))
		page.Say(manual.Plain(command.Help))
		flags := slices.Clone(command.Flags)
		if slices.ContainsFunc(flags, func(f *kong.Flag) bool { return f.Name == "token" }) {
			flags = slices.DeleteFunc(flags, func(f *kong.Flag) bool {
				return slices.ContainsFunc(common, func(other *kong.Flag) bool { return other.Name == f.Name })
			})
		}
		flagTable(page, command.Positional, flags)
	}
	page.Check(t, "cli.md")

	page = manual.New("The collector's flags")
	page.Say("Pass secrets by their variables.")
	flagTable(page, nil, kong.Must(&app.Options{}).Model.Flags[1:])
	page.Check(t, "collector.md")
}

func flagTable(page *manual.Page, arguments []*kong.Value, flags []*kong.Flag) {
	if len(arguments)+len(flags) > 0 {
		page.Table("Argument", "Default", "Meaning")
	}
	for _, argument := range arguments {
		page.Row(manual.Code(argument.Summary()), manual.Code(argument.Default), manual.Plain(argument.Help))
	}
	for _, flag := range flags {
		name, preset := "--"+flag.Name, manual.Code(flag.Default)
		if flag.PlaceHolder != "" {
			name += " " + flag.PlaceHolder
		}
		names := append([]string{name}, flag.Envs...)
		if flag.Short != 0 {
			names = slices.Insert(names, 1, "-"+string(flag.Short))
		}
		if flag.Required {
			preset = "required"
		}
		if !flag.Hidden {
			page.Row(manual.Code(names...), preset, manual.Plain(strings.ReplaceAll(flag.Help, "${enum}", flag.Enum)))
		}
	}
}
