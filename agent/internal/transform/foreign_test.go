package transform

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"

	"github.com/outrigger-io/outrigger/plugins/protocol"
)

// foreign has neither the SDK nor go-plugin: only what the manual asks of a plugin
// in another language. It asks for whatever target the body holds.
type foreign struct {
	protocol.UnimplementedTransformServer
}

func (foreign) Configure(context.Context, *protocol.Setup) (*protocol.Needs, error) {
	return &protocol.Needs{}, nil
}

func (foreign) Request(_ context.Context, call *protocol.Call) (*protocol.Change, error) {
	return &protocol.Change{Target: call.Body}, nil
}

func serveForeign() error {
	listener, err := net.Listen("unix", filepath.Join(os.Getenv("PLUGIN_UNIX_SOCKET_DIR"), "socket"))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	protocol.RegisterTransformServer(server, foreign{})
	fmt.Printf("1|1|unix|%s|grpc\n", listener.Addr())
	return server.Serve(listener)
}

func TestPluginWithoutTheSDKCannotChangeTheHost(t *testing.T) {
	h := newHost(t)
	require.NoError(t, os.Symlink("outrigger-plugin-test", filepath.Join(h.options.Dir, "outrigger-plugin-foreign")))
	api := configure(t, h, `{plugin: foreign, timeout: 60s}`).API("a")

	e, err := send(h, api, request(t, "/", "/new?x=1"))
	require.NoError(t, err)
	require.Equal(t, "http://a.test/new?x=1", e.got.URL.String())

	for _, target := range []string{"http://other.test/", "@other.test/", "/a b", "/a\r\nb"} {
		e, err = send(h, api, request(t, "/", target))
		require.ErrorContains(t, err, "not valid", target)
		require.Nil(t, e.got)
	}
}
