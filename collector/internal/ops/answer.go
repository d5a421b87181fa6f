package ops

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/shared/call"
)

// quotedReply is how many characters of a reply an explanation quotes.
const quotedReply = 160

// explainAnswer adds to an undelivered call's "why" what the API last answered, and whether it may have the write.
func (s *Service) explainAnswer(ctx context.Context, d *wire.CallDetail) error {
	if d.State == call.Success {
		return nil
	}
	known, err := s.o.Retry.Calls(ctx, []uuid.UUID{d.ID})
	if err != nil {
		return err
	}
	doubt := slices.ContainsFunc(known, func(c *lifecycle.Call) bool { return c.Workload == d.Workload && c.MaybeApplied() }) ||
		slices.ContainsFunc(d.Attempts, func(a wire.Attempt) bool { return a.Outcome == call.Unknown })
	write := !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodConnect}, d.Method)
	d.MaybeApplied = write && doubt
	sentences := []string{d.Explanation.Why, lastAnswer(d.Attempts)}
	if write {
		sentences = append(sentences, applied(d))
	}
	d.Explanation.Why = strings.Join(slices.DeleteFunc(sentences, func(s string) bool { return s == "" }), " ")
	return nil
}

// lastAnswer passes over the attempts that Outrigger itself held back. It quotes a reply that the attempt carries.
func lastAnswer(attempts []wire.Attempt) string {
	for _, a := range slices.Backward(attempts) {
		answer := wire.DescribeAnswer(a.Status, a.Cause, a.Error)
		if answer == "" {
			continue
		}
		if a.ResponseBody != nil && *a.ResponseBody != "" && a.ResponseBodyEncoding == "" {
			answer += " (“" + excerpt(*a.ResponseBody) + "”)"
		}
		if a.Number == 0 {
			return fmt.Sprintf("On the original call, %s.", answer)
		}
		return fmt.Sprintf("On retry %d, %s.", a.Number, answer)
	}
	return ""
}

func excerpt(body string) string {
	text := []rune(strings.Join(strings.Fields(body), " "))
	if len(text) > quotedReply {
		return string(text[:quotedReply]) + "…"
	}
	return string(text)
}

func applied(d *wire.CallDetail) string {
	switch {
	case d.MaybeApplied:
		return "The write may have been applied."
	case d.DuplicateOf != nil:
		return "This call was not applied, but its twin may have been."
	case len(d.Attempts) == 0 || d.Reason == call.ReasonRestored: // the attempts may not all be known
		return ""
	case slices.ContainsFunc(d.Attempts, func(a wire.Attempt) bool { return a.Outcome != call.NotSent }):
		return "Going by the API's answers, the write was not applied."
	}
	return "The write never reached the API, so it was not applied."
}
