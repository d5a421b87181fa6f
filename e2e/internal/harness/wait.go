package harness

import (
	"testing"
	"time"
)

// Patience is how long a wait lasts before the test fails. It is long because
// it only has to catch hangs, on however busy a machine.
const Patience = 90 * time.Second

// Eventually waits for done, which runs on the test's own goroutine and so may
// use require. what completes "timed out waiting for".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 20 * time.Millisecond; !done(); pause = min(2*pause, 400*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
		time.Sleep(pause)
	}
}
