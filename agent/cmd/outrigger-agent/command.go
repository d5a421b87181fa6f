package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/outrigger-io/outrigger/agent/internal/app"
	"github.com/outrigger-io/outrigger/agent/internal/certs"
	"github.com/outrigger-io/outrigger/agent/internal/redirect"
	"github.com/outrigger-io/outrigger/shared/appenv"
	"github.com/outrigger-io/outrigger/shared/version"
)

// newCommand uses cobra where the other programs use kong. kong finds methods by
// name, so the linker would have to keep every method of every library: 11 MB in each pod.
func newCommand(serve func(app.Options) error) *cobra.Command {
	var options app.Options
	root := &cobra.Command{
		Use: "outrigger-agent",
		Long: "Carries an application's outbound HTTP calls: fails fast, records each call, and sends retries.\n\n" +
			"Each flag has a variable: --spool-size is OUTRIGGER_SPOOL_SIZE. Lists are separated by commas.",
		Version: version.Version, Args: cobra.NoArgs, SilenceErrors: true, SilenceUsage: true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRunE: readVariables("OUTRIGGER_"),
		RunE:              func(*cobra.Command, []string) error { return serve(options) },
	}
	root.Flags().SortFlags = false
	options.Bind(root.Flags())

	rules := redirect.Command()
	rules.Long = rules.Short + "\n\nEach flag has a variable: --to-port is OUTRIGGER_REDIRECT_TO_PORT."
	rules.PersistentPreRunE = readVariables("OUTRIGGER_REDIRECT_")
	root.AddCommand(rules, rootsCommand())
	return root
}

// rootsCommand succeeds whatever it finds, since a pod waits for it.
func rootsCommand() *cobra.Command {
	var image string
	roots := &cobra.Command{
		Use: "roots TRUST_DIR", Short: "Add the roots of the image that this runs in to an agent's trust files.", Args: cobra.ExactArgs(1),
		Run: func(command *cobra.Command, args []string) {
			if image != "" {
				if err := appenv.Image(image).Save(); err != nil {
					command.Println("cannot save the image's options:", err)
				}
			}
			if added, err := certs.AddImageRoots(args[0]); err != nil {
				command.Println("cannot add the image's roots:", err)
			} else {
				command.Println("roots added from the image:", added)
			}
		},
	}
	roots.Flags().StringVar(&image, "save-options", "", "Also save the image's options for Node, Java and PHP in this `directory`.")
	return roots
}

// readVariables sets each flag that was not given from its variable.
func readVariables(prefix string) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, _ []string) (problems error) {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			name := prefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
			value := os.Getenv(name)
			if flag.Changed || value == "" || flag.Annotations[cobra.FlagSetByCobraAnnotation] != nil {
				return
			}
			if err := flag.Value.Set(value); err != nil {
				problems = errors.Join(problems, fmt.Errorf("%s: %w", name, err))
			}
		})
		return problems
	}
}
