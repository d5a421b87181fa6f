package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

const (
	// The latest changes are in view, and more unfold.
	shownChanges  = 8
	foldedChanges = 200
	// thinnestBand keeps a short outage visible in a long period.
	thinnestBand = side / 300
)

type timeline struct {
	Tracks  []track
	X       []string
	Changes []change // the latest few, newest first
	Earlier []change
	LeftOut int64 // earlier still
}

type trackName string

const (
	breakerTrack trackName = "Breaker"
	healthTrack  trackName = "Health"
	pauseTrack   trackName = "Retries"
)

type track struct {
	Name  trackName
	Bands []band
}

type change struct {
	Track trackName
	wire.Span
}

// Why spells out the code that leads a breaker's detail. An actor's name and a probe's error stay as they are.
func (c change) Why() string {
	if c.Track != breakerTrack {
		return c.Detail
	}
	code, _, _ := strings.Cut(c.Detail, " ")
	return words(code) + c.Detail[len(code):]
}

func timelineOf(states wire.Timeline) timeline {
	t := timeline{X: timeAxis(states.Since, states.Until)}
	t.add(breakerTrack, states.Breaker, states)
	t.add(healthTrack, states.Health, states)
	t.add(pauseTrack, states.Pauses, states)
	for _, pause := range states.PartitionPauses {
		t.Changes = append(t.Changes, change{pauseTrack + " of " + trackName(cmp.Or(pause.Partition, "the empty partition")), pause.Span})
	}
	slices.SortStableFunc(t.Changes, func(a, b change) int { return b.From.Compare(a.From) })
	shown, kept := min(len(t.Changes), shownChanges), min(len(t.Changes), shownChanges+foldedChanges)
	t.Changes, t.Earlier, t.LeftOut = t.Changes[:shown], t.Changes[shown:kept], int64(len(t.Changes)-kept)
	return t
}

func (t *timeline) add(name trackName, spans []wire.Span, states wire.Timeline) {
	scale := side / max(states.Until.Sub(states.Since).Seconds(), 1)
	var calm, troubled []band
	earlier := len(t.Changes) // those of other tracks
	for i, span := range spans {
		lasted := span.To.Sub(span.From)
		b := band{Class: tone(span.State), Width: max(lasted.Seconds()*scale, thinnestBand)}
		b.X = min(span.From.Sub(states.Since).Seconds()*scale, side-b.Width)
		b.Text = fmt.Sprintf("%s for %s from %s", words(span.State), duration(lasted), stamp(span.From))
		if b.Class == "good" || b.Class == "plain" {
			calm = append(calm, b)
		} else {
			troubled = append(troubled, b)
		}
		switch {
		case i > 0 && trying(span) && trying(spans[i-1]):
			// An outage is one change however many trials fail, and none if it began before the period.
			if len(t.Changes) > earlier {
				t.Changes[len(t.Changes)-1].To = span.To
			}
		case i > 0:
			t.Changes = append(t.Changes, change{name, span})
		}
	}
	t.Tracks = append(t.Tracks, track{name, append(calm, troubled...)}) // trouble is drawn on top
}

// trying reports whether a breaker has tripped, and is waiting for a trial to succeed.
func trying(span wire.Span) bool {
	return !span.Forced && (span.State == "open" || span.State == "half_open")
}
