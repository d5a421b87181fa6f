package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

type agentsCommand struct{ remote }

func (c *agentsCommand) Run(ctx context.Context) error {
	client, err := c.connect()
	if err != nil {
		return err
	}
	list, err := apiclient.Get[wire.List[wire.Agent]](ctx, client, "/agents", nil)
	if err != nil {
		return err
	}
	return c.show(list, func(w io.Writer) {
		writeAgents(w, list.Items)
		writeUnsupported(w, list.Items)
	})
}

func writeAgents(w io.Writer, agents []wire.Agent) {
	if len(agents) == 0 {
		fmt.Fprintln(w, "No agent is connected.")
		return
	}
	t := newTable(w, "AGENT", "WORKLOAD", "VERSION", "POLICY", "SPOOLED", "DROPPED", "PROBLEMS")
	for _, a := range agents {
		policy := "stale"
		if a.PolicyCurrent {
			policy = "current"
		}
		t.row(a.Hostname, a.Workload, a.Version, policy, a.SpoolRecords, a.DroppedRecords, agentProblems(a))
	}
	t.flush()
}

func agentProblems(a wire.Agent) string {
	var all, settings []string
	if a.Silent {
		all = append(all, "not reporting")
	}
	for _, p := range a.Problems {
		all = append(all, p.API+": "+p.Message)
	}
	for _, host := range slices.Sorted(maps.Keys(a.TrustFailures)) {
		all = append(all, "its certificate for "+host+" is not trusted")
	}
	for _, u := range a.Unsupported {
		settings = append(settings, u.Setting)
	}
	if settings != nil {
		all = append(all, "cannot honour "+strings.Join(settings, ", "))
	}
	return strings.Join(all, "; ")
}

// writeUnsupported says each thing once, however many of a workload's agents it is true of.
func writeUnsupported(w io.Writer, agents []wire.Agent) {
	var lines []string
	for _, a := range agents {
		for _, u := range a.Unsupported {
			lines = append(lines, fmt.Sprintf("%s: an agent cannot honour %s for %s: %s.", a.Workload, u.Setting, strings.Join(u.APIs, ", "), u.Effect))
		}
	}
	if slices.Sort(lines); lines != nil {
		fmt.Fprintf(w, "\n%s\n", plainLines(strings.Join(slices.Compact(lines), "\n")))
	}
}
