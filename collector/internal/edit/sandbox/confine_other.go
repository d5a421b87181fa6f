//go:build !linux

package sandbox

// confine leaves the limits to watch, since only Linux enforces one on address space.
func confine() error { return nil }
