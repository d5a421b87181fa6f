package web

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/shared/call"
)

const partitionsShown = 25

// troubledPartitions is the part of an API's page that lists them.
type troubledPartitions struct {
	Shown bool // the API has partitions
	Rows  []partitionForms
	More  int64
	// Any has the forms for a partition that a person names.
	Any partitionForms
}

// partitionForms is what the dialogs of one partition need.
type partitionForms struct {
	wire.Partition
	ID                            string // sets the dialogs apart
	Named                         bool
	PauseAt, ResumeAt, OverrideAt string // where they post
}

func (c *Console) troubledPartitions(ctx context.Context, api wire.API, p period) (t troubledPartitions, _ error) {
	if api.Unlisted {
		return t, nil
	}
	all, err := c.ops.TroubledPartitions(ctx, api.Name)
	t.Shown = len(api.Settings.PartitionBy) > 0 || slices.ContainsFunc(all, func(p wire.Partition) bool { return p.Partition != "" || p.Paused })
	path := apiPath(api.Name) + "/partitions/"
	t.Any = partitionForms{ID: "any", PauseAt: p.Link(path + "pause"), ResumeAt: p.Link(path + "resume"), OverrideAt: p.Link(path + "breaker")}
	for i, partition := range all[:min(len(all), partitionsShown)] {
		row := t.Any
		row.Partition, row.ID, row.Named = partition, strconv.Itoa(i), true
		t.Rows = append(t.Rows, row)
	}
	t.More = int64(len(all) - len(t.Rows))
	return t, err
}

func (c *Console) actOnPartition(r *http.Request) (next string, err error) {
	if !r.PostForm.Has("partition") {
		return "", wire.Invalid("partition", "is missing")
	}
	name, partition, note := r.PathValue("name"), call.Partition(r.PostFormValue("partition")), r.PostFormValue("note")
	done := r.PathValue("act")
	var after wire.API
	switch done {
	case "pause":
		after, err = c.ops.PausePartition(r.Context(), name, partition, note)
	case "resume":
		after, err = c.ops.ResumePartition(r.Context(), name, partition, note)
	case "breaker":
		ask := wire.Override{State: r.PostFormValue("state"), Note: note, Partition: &partition}
		if done = ask.State; done != "auto" {
			ask.For = r.PostFormValue("for")
		}
		after, err = c.ops.Override(r.Context(), name, ask)
	default:
		err = wire.NewProblem(http.StatusNotFound, wire.CodeNotFound, "There is no form at this address.")
	}
	return backToAPI(r, after, "partition-"+done), err
}
