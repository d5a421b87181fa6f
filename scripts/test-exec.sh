#!/bin/sh
# Runs one test program for `go test -exec`. The stores sync every insert, so their
# files go in memory where there is room for them, which takes a third off the time.
unset GOGC # the tools' lazy garbage collector must not reach what they test
export GORACE=atexit_sleep_ms=0 # or each program would idle for a second at its end
free=$(df -Pk /dev/shm 2>/dev/null | awk 'NR == 2 {print $4}')
if [ "${free:-0}" -gt 8000000 ] && ! grep -qs ' /dev/shm .*noexec' /proc/mounts; then
	export TMPDIR=/dev/shm GOTMPDIR=/dev/shm
fi
exec "$@"
