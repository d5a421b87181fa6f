package uplink

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestCopyHeaders(t *testing.T) {
	headers, err := parseHeaders([]string{`Authorization=Basic YQ==, X-Key="abc"`, "Team=sales\n"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"Authorization": "Basic YQ==", "X-Key": `"abc"`, "Team": "sales"}, headers)

	for _, mistake := range []string{"Authorization: Bearer hunter2", "Authorization: Basic hunter2=="} {
		_, err = parseHeaders([]string{mistake})
		require.ErrorContains(t, err, "NAME=VALUE")
		require.NotContains(t, err.Error(), "hunter2")
	}
}
