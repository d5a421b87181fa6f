package ops

import (
	"net/http"
	"slices"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// An API is judged by its latest attempts, so that the verdict is as quick to clear as to appear.
const (
	judgedWithin = time.Hour
	judged       = 20
	// shortRun of faults in a row makes it failing. So is a longRun that includes requests which the API rejected.
	shortRun = 3
	longRun  = 5
	// leastForShare is how many attempts it takes to say that half of them fail.
	leastForShare = 10
)

// failingOf judges attempts that are newest first. It is nil for an API that is working.
func failingOf(latest []model.Sent) *wire.Failing {
	newest := slices.IndexFunc(latest, failed)
	if newest < 0 || newest >= shortRun {
		return nil
	}
	run := latest[newest:]
	if end := slices.IndexFunc(run, func(s model.Sent) bool { return !failed(s) }); end >= 0 {
		run = run[:end]
	}
	last := latest[newest]
	failing := &wire.Failing{Failed: len(run), Of: len(run), Cause: wire.DescribeAnswer(last.Status, last.Cause, last.Error), LastAt: last.At}
	if newest == 0 && (countOf(run, faulted) >= shortRun || len(run)-countOf(run, missed) >= longRun || len(run) == judged) {
		return failing
	}
	// One run of failures that has ended is a recovery. Failures with successes between them are not.
	if faults := countOf(latest, faulted); len(latest) >= leastForShare && 2*faults >= len(latest) && faults > len(run) {
		failing.Failed, failing.Of = countOf(latest, failed), len(latest)
		return failing
	}
	return nil
}

func failed(s model.Sent) bool { return s.Outcome != call.Delivered || s.Cause == call.CauseCutBody }

// faulted is a failure that the request itself is unlikely to have caused.
func faulted(s model.Sent) bool {
	return failed(s) && (s.Outcome != call.Permanent || s.Status == http.StatusForbidden || s.APIFailure)
}

// missed is a look-up that found nothing, which is everyday traffic.
func missed(s model.Sent) bool {
	return s.Status == http.StatusNotFound && (s.Method == http.MethodGet || s.Method == http.MethodHead)
}

func countOf(attempts []model.Sent, is func(model.Sent) bool) (n int) {
	for _, s := range attempts {
		if is(s) {
			n++
		}
	}
	return n
}
