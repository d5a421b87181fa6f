package sandbox

import (
	"fmt"
	"os"
	"syscall"
)

// confine has the kernel refuse an allocation too sudden for watch. The limit counts
// address space, of which Go has already reserved much, and reserves more in steps of 64 MiB.
func confine() error {
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0) // only a preference
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(statm), &pages); err != nil {
		return err
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &limit); err != nil {
		return err
	}
	limit.Cur = min(limit.Cur, pages*uint64(os.Getpagesize())+2*maxMemory)
	return syscall.Setrlimit(syscall.RLIMIT_AS, &limit)
}
