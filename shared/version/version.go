// Package version names the build that a program came from.
package version

// Version is set by the linker; see the Makefile.
var Version = "dev"
