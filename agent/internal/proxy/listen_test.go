package proxy

import (
	"bufio"
	"net"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/agent/internal/pipeline"
)

func TestARefusalWaitsForTheRequestToBegin(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe() // unbuffered, so the write fails if the other end writes first
		defer client.Close()
		go refuse(server, pipeline.Problem{Status: http.StatusForbidden}.Response())
		_, err := client.Write([]byte("G"))
		require.NoError(t, err)
		response, err := http.ReadResponse(bufio.NewReader(client), nil)
		require.NoError(t, err)
		require.Equal(t, http.StatusForbidden, response.StatusCode)
	})
}
