package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/alecthomas/kong"

	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/apiclient"
	"github.com/outrigger-io/outrigger/collector/cmd/outrigger/internal/devstack"
	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// Scripts depend on these; docs/cli.md lists them.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitDenied      = 3
	exitNotFound    = 4
	exitRefused     = 5
	exitUnavailable = 6
	exitLoss        = 7
	exitInterrupted = 130
)

// usageError is a mistake in the command line that its parser cannot see.
type usageError string

func usagef(format string, args ...any) error { return usageError(fmt.Sprintf(format, args...)) }

func (e usageError) Error() string { return string(e) }
func (usageError) ExitCode() int   { return exitUsage }

func exitCode(err error) int {
	if coded := kong.ExitCoder(nil); errors.As(err, &coded) {
		return coded.ExitCode()
	}
	if errors.Is(err, apiclient.ErrUnreachable) || errors.Is(err, devstack.ErrNotUp) {
		return exitUnavailable
	}
	if problem := (*wire.Problem)(nil); errors.As(err, &problem) {
		switch problem.Status {
		case http.StatusBadRequest, http.StatusUnprocessableEntity:
			return exitUsage
		case http.StatusUnauthorized, http.StatusForbidden:
			return exitDenied
		case http.StatusNotFound:
			return exitNotFound
		case http.StatusConflict:
			return exitRefused
		case http.StatusServiceUnavailable:
			return exitUnavailable
		}
	}
	return exitFailed
}
