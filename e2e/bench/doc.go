// Package bench measures the built programs. It holds only benchmarks, so
// `make bench` runs it and `make test` does not. It needs Linux.
//
// Each benchmark runs for a set time, ignores b.N, and prints a table. The
// figures to trust are the ratios within one run.
package bench
