package breaker

const buckets = 10

// window counts results in ten buckets, and forgets a bucket at a time.
type window struct {
	width, slot Millis
	ok, failed  [buckets]int
}

// advance forgets what is older than span. A clock that steps back stays in the newest bucket.
func (w *window) advance(span, now Millis) {
	width := max(1, span/buckets)
	slot := now / width
	if width != w.width || slot-w.slot >= buckets {
		*w = window{width: width, slot: slot}
	}
	for w.slot < slot {
		w.slot++
		w.ok[w.slot%buckets], w.failed[w.slot%buckets] = 0, 0
	}
}

func (w *window) add(span, now Millis, ok, failed int) {
	w.advance(span, now)
	w.ok[w.slot%buckets] += ok
	w.failed[w.slot%buckets] += failed
}

func (w *window) totals(span, now Millis) (ok, failed int) {
	w.advance(span, now)
	for i := range buckets {
		ok += w.ok[i]
		failed += w.failed[i]
	}
	return ok, failed
}
