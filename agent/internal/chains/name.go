package chains

import (
	"crypto/rand"
	"fmt"
	"os"

	"github.com/outrigger-io/outrigger/shared/order"
)

// runBits is where the number of the agent's run starts in a serial.
const runBits = 40

// named returns the name under which this agent marks calls. It needs l.mu.
// The name outlives the process, so that a restarted agent answers for the marks of what is in its spool.
func (l *Chains) named() string {
	if l.name != "" {
		return l.name
	}
	var run order.Serial
	saved, _ := os.ReadFile(l.options.File) // none is a new agent
	if _, err := fmt.Sscan(string(saved), &l.name, &run); err != nil || run >= 1<<(62-runBits) {
		l.name, run = rand.Text(), 0
	}
	run++
	if err := save(l.options.File, fmt.Sprintln(l.name, run)); err != nil {
		l.name = rand.Text() // or the next run would use these serials again
		l.options.Log.Warn("after a restart, ordered calls may wait some minutes for this run of the agent", "error", err)
	}
	l.serial = run << runBits
	return l.name
}

func save(path, text string) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.WriteString(text)
	return err
}
