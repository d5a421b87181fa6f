package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/outrigger-io/outrigger/plugins/launch"
	"github.com/outrigger-io/outrigger/plugins/protocol"
	"github.com/outrigger-io/outrigger/shared/policy"
)

type checkCommand struct {
	File        string   `arg:"" help:"The policy file, or one team's."`
	Team        bool     `env:"OUTRIGGER_TEAM" help:"Take the file for a team's, even if it names no owner."`
	PluginDir   string   `env:"OUTRIGGER_PLUGIN_DIR" placeholder:"DIR" help:"Where to look for plugins, before this program's own directory."`
	SkipPlugins bool     `env:"OUTRIGGER_SKIP_PLUGINS" help:"Do not run the plugins to check their config."`
	Match       []string `env:"OUTRIGGER_MATCH" sep:"none" placeholder:"URL" help:"Also say which API this URL belongs to. Repeatable."`
	Workload    string   `env:"OUTRIGGER_WORKLOAD" placeholder:"NAME" help:"Show the policy as this workload gets it."`

	Against againstFlag `group:"Connection" help:"Also ask a running collector what the policy would change, and exit 7 if anything is lost. Its URL may follow."`
	Since   string      `group:"Connection" default:"7d" help:"With --against, the start of the traffic to try the policy on."`
	remote
}

func (c *checkCommand) Run(ctx context.Context) error {
	if c.JSON && !c.Against.on {
		return usagef("--json needs --against")
	}
	p, request, err := readCandidate(c.File, c.Team)
	if err != nil {
		return listed(err)
	}
	for _, warning := range p.Warnings() {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	if !c.SkipPlugins {
		if problems := c.checkPlugins(ctx, p); len(problems) > 0 {
			return listed(problems)
		}
	}
	if c.JSON {
		return c.compare(ctx, request)
	}
	if c.Workload != "" {
		p = p.ForWorkload(c.Workload)
	}
	fmt.Printf("The policy is valid (version %s).\n", p.Version())
	printAPIs(os.Stdout, p)
	for _, text := range c.Match {
		u, err := url.Parse(text)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return fmt.Errorf("--match %q is not a URL; write it like https://crm.example.com/v2/leads", text)
		}
		fmt.Printf("%s: %s\n", u.Redacted(), describeMatch(p, u))
	}
	if c.Against.on {
		return c.compare(ctx, request)
	}
	return nil
}

// listed starts each problem on a line of its own, where editors look for FILE:LINE.
func listed(err error) error { return fmt.Errorf("the policy cannot be used:\n%w", err) }

// checkPlugins starts each step as an agent would, and has it judge its config.
func (c *checkCommand) checkPlugins(ctx context.Context, p *policy.Policy) (problems policy.Problems) {
	for _, api := range p.APIs {
		for i, t := range api.Transforms {
			process, err := launch.Start(ctx, launch.Spec{
				Dir: c.PluginDir, Name: t.Plugin, SHA256: t.SHA256, Env: t.Env, Output: os.Stderr,
				Setup: &protocol.Setup{Api: api.Name, Phase: string(t.Phase), Config: t.Config, DryRun: true},
			})
			if err != nil {
				problems = append(problems, policy.Problem{
					File: p.FileOf(api.Name, c.File), Line: t.Line, Key: fmt.Sprintf("%s: transforms[%d]", api.Name, i),
					Message: fmt.Sprintf("plugin %s: %v", t.Plugin, err),
				})
				continue
			}
			process.Stop()
		}
	}
	return problems
}

func printAPIs(w io.Writer, p *policy.Policy) {
	if len(p.APIs) == 0 {
		fmt.Fprintln(w, "It lists no APIs, so every host is unlisted.")
		return
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "API\tBREAKER\tRETRY\tTRANSFORMS\tMATCH")
	for _, api := range p.APIs {
		var plugins []string
		for _, t := range api.Transforms {
			plugins = append(plugins, t.Plugin)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n",
			api.Name, api.Breaker.Mode, api.Retry.Mode, cmp.Or(strings.Join(plugins, ","), "-"), strings.Join(api.Match, " "))
	}
}

func describeMatch(p *policy.Policy, u *url.URL) string {
	secure, port := u.Scheme == "https", policy.Port(u)
	if p.Bypassed(u.Hostname(), port) {
		return "bypassed"
	}
	if api := p.MatchHost(u.Hostname(), port); secure && api != nil && !api.Inspect.Opens() {
		return api.Name + ", tunnelled unopened"
	}
	if api := p.Match(u); api != nil {
		return api.Name
	}
	return "unlisted"
}
