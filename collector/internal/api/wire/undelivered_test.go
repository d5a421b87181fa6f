package wire

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAdviceSaysWhenAWriteMayHaveBeenApplied(t *testing.T) {
	for _, c := range []struct {
		method string
		status int
		warns  bool
	}{{"POST", 500, true}, {"POST", 503, false}, {"PUT", 500, false}} {
		remedy, advice := Advise(UndeliveredGroup{Method: c.method, Status: c.status, Retryable: 1})
		assert.Equal(t, RemedyRetry, remedy, c)
		assert.Equal(t, c.warns, strings.Contains(advice, "may have applied"), c)
	}
}
