//go:build !linux

package launch

import "syscall"

// With no parent-death signal here, the SDK watches for the agent's death itself.
func processAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
