package dispatch

import (
	"cmp"
	"slices"
)

// fairShares cuts wants down to so many in all. Each gets an equal part, and what a small one leaves goes to the rest.
// With too few for one each, the first get them.
func fairShares(wants []int, all int) []int {
	var order []int
	for i, want := range wants {
		if want > 0 && len(order) < all {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(wants[i], wants[j]) })
	shares := make([]int, len(wants))
	for done, i := range order {
		shares[i] = min(wants[i], all/(len(order)-done))
		all -= shares[i]
	}
	return shares
}

// share cuts the bids down to so many calls in all: fairly among the queues, and then among each one's partitions.
func share(bids []bid, calls int) (kept []bid, leftSome bool) {
	wants := make([]int, len(bids))
	for i := range bids {
		wants[i] = bids[i].most
	}
	left := calls
	for i, allowed := range fairShares(wants, calls) {
		if leftSome = leftSome || allowed < wants[i]; allowed > 0 {
			kept, left = append(kept, bids[i].cutTo(allowed)), left-allowed
		}
	}
	for i := range kept {
		kept[i].Spare = max(min(left/len(kept), kept[i].Room-kept[i].Kept-kept[i].most), 0)
	}
	return kept, leftSome
}

func (b bid) cutTo(calls int) bid {
	wants, offered := make([]int, len(b.Parts)), b.Parts
	for i, part := range offered {
		wants[i] = part.Calls
	}
	b.most, b.Parts = calls, nil
	for i, allowed := range fairShares(wants, calls) {
		if part := offered[i]; allowed > 0 {
			part.Calls = allowed
			b.Parts = append(b.Parts, part)
		}
	}
	return b
}
