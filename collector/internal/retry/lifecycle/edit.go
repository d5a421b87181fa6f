package lifecycle

import (
	"errors"
	"math"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// ErrEdited refuses a call that an edited copy has replaced.
var ErrEdited = errors.New("the call has been replaced by an edited copy")

// An edit ends its parent, reads the facts back, and makes the child only if it stands alone. A
// dispatcher does the same with its claim, so of two that race at least one sees the other and stands
// down. The end names the child as the claim that it presumes, and is undone by releasing that claim.

// AdmitEdit returns why the call cannot be replaced by an edited copy, or nil. api is nil if none matches it.
func (c *Call) AdmitEdit(ask Ask, api *policy.API, now time.Time) error {
	if !ask.Shown.IsZero() && c.doubtedSince(ask.Shown) {
		ask.AllowDuplicate = false
	}
	// The copy has a key of its own, and is newer than any write that is still owed.
	keyless := func(other *Call) bool {
		h := other.History
		h.keyMissing = true
		return !h.safe(api, now)
	}
	overwritten := func(w Rival) bool {
		owed := w.History != nil && w.History.Open()
		if c.Automatic() && c.leftToChain(&w) && (!owed || w.History.automatic) { // the copy keeps its place, and each goes in its turn
			return false
		}
		return w.stands() && c.replacedBy(&w) || owed && after(w.ID, c.ID) && w.Overlaps(c.Change())
	}
	twins := slices.Collect(c.twins)
	_, reason := c.State()
	despiteTwins := ask.Single && ask.AllowDuplicate
	switch {
	case c.Delivered():
		return ErrDelivered
	case c.Child() != uuid.Nil || slices.ContainsFunc(twins, func(twin *Call) bool { return twin.Child() != uuid.Nil }) && !despiteTwins:
		return ErrEdited
	case !c.HasSealed || c.erased:
		return ErrNotSealed
	case api == nil:
		return ErrUnmatched
	case len(c.Live) > 0:
		return ErrUnderWay
	case c.Settings(api).Retry.Supersede && !ask.Overwrite && (reason == call.ReasonSuperseded || slices.ContainsFunc(c.Rivals, overwritten)):
		return ErrSuperseded
	case c.carrier(func(twin *Call) bool { return twin.Open() }) != nil && !despiteTwins:
		return ErrDuplicate
	case !ask.AllowDuplicate && (keyless(c) || slices.ContainsFunc(twins, keyless)):
		return ErrUnsafe
	}
	return nil
}

// Edit returns the facts that end the call in favour of its child.
func (c *Call) Edit(child uuid.UUID, now time.Time) []model.Fact {
	end := c.End(call.Cancelled, call.ReasonEdited, now)
	end.Round, end.Presumes = c.nextRound-1, child
	return c.add(end)
}

// EditStands reports whether the facts read back after Edit show no other edit, and no attempt that the call had not seen.
func (c *Call) EditStands(facts []model.Fact) bool {
	h, ok := Fold(facts)
	return ok && !h.erased && !h.Delivered() && slices.Equal(h.children, c.children) &&
		len(h.Live) == 0 && len(h.Retries) == len(c.Retries) && h.maybeApplied == c.maybeApplied
}

// UndoEdit returns the facts that void an edit's end.
func UndoEdit(e model.Edit, now time.Time) []model.Fact {
	claim := model.Claim{Stamp: model.Stamp{Key: e.Parent, At: now}, ClaimID: e.Child, Automatic: true, Expires: now}
	return []model.Fact{claim, Release(claim, call.CauseEdited, now, 0)}
}

// HandOverWithin is how long an edited call keeps its place in its chain for a copy that is not yet owed.
const HandOverWithin = 5 * time.Minute

// afterEveryRound is the round of the turn with which an edited call leaves its chain.
const afterEveryRound = math.MaxUint32

// HandOver is the fact that an edit's copy now holds its parent's place.
func HandOver(e model.Edit, now time.Time) model.Fact {
	return model.Turn{Stamp: model.Stamp{Key: e.Parent, At: now}, Round: afterEveryRound}
}

// Child is the edited copy that has replaced the call, or zero.
func (h *History) Child() uuid.UUID {
	if len(h.children) == 0 {
		return uuid.Nil
	}
	return h.children[0]
}

// Automatic reports whether the call is owed, and would be retried again by itself.
func (h *History) Automatic() bool { return h.Open() && h.automatic }

// foldEdits ends the call for good, as foldErasure does.
func (h *History) foldEdits(facts []model.Fact, claims []*claimed) {
	for _, end := range ofKind[model.End](facts) {
		undone := func(c *claimed) bool { return c.ClaimID == end.Presumes }
		if end.Reason == call.ReasonEdited && !slices.ContainsFunc(claims, undone) && !slices.Contains(h.children, end.Presumes) {
			h.ended, h.children = &ending{at: end.At, state: end.State, reason: end.Reason}, append(h.children, end.Presumes)
			h.touch(end.At)
		}
	}
}
