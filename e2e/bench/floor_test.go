package bench

import (
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"testing"

	"github.com/elazarl/goproxy"
)

const floorArgument = "bare-goproxy"

// TestMain lets the test program double as a tuned goproxy that does nothing but
// forward. That is the least that the agent could cost.
func TestMain(m *testing.M) {
	if len(os.Args) != 3 || os.Args[1] != floorArgument {
		os.Exit(m.Run())
	}
	debug.SetGCPercent(400)
	proxy := goproxy.NewProxyHttpServer()
	proxy.Tr, proxy.KeepAcceptEncoding = &http.Transport{MaxIdleConnsPerHost: 256, DisableCompression: true}, true
	log.Fatal(http.ListenAndServe(os.Args[2], proxy))
}

func (s site) startFloor(b *testing.B) contender {
	floor := s.startPeer(b, "bare goproxy", func(s site) []string { return []string{os.Args[0], floorArgument, s.Listen} })
	floor.route.prefix = "http://" + s.Origin + "/v1"
	return floor
}
