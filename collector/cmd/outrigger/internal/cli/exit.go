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

// Scripts depend on these.
const (
	exitFailed      = 1   // it failed, status --check found trouble, or a watched bulk action was stopped or had failures
	exitUsage       = 2   // a mistake in the command line
	exitDenied      = 3   // the token is not valid, or its role is too low
	exitNotFound    = 4   // no such call, API, token, bulk action or preview
	exitRefused     = 5   // refused in this state, such as unsafe to repeat
	exitUnavailable = 6   // the collector, or a store behind it, is not answering
	exitLoss        = 7   // with --against, check found a loss
	exitInterrupted = 130 // interrupted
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
