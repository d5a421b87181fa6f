package chaos_test

import (
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/redis/go-redis/v9"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

// system is three agents and two collectors, with toxiproxy on every link between its parts.
type system struct {
	t          *testing.T
	clickhouse *harness.ClickHouse
	redis      *testenv.RedisServer
	collectors []*harness.Collector
	agents     []*harness.Agent
	clients    []*http.Client

	redisLinks, otherLinks []*toxiproxy.Proxy // the agents use their collectors' links to Redis
}

func startSystem(t *testing.T, policy string) *system {
	s := &system{t: t, clickhouse: harness.StartClickHouse(t), redis: harness.StartRedis(t)}
	policyFile := harness.PolicyFile(t, policy)
	var entrances []string
	for range 2 {
		collector := harness.StartCollector(t, harness.CollectorOptions{
			PolicyFile: policyFile, Redis: s.linkURL(&s.redisLinks, s.redis.URL), ClickHouse: s.linkURL(&s.otherLinks, s.clickhouse.DSN),
		})
		s.collectors, entrances = append(s.collectors, collector), append(entrances, s.link(&s.otherLinks, collector.GRPC))
	}
	for i := range 3 {
		agent := harness.StartAgent(t, harness.AgentOptions{Collector: entrances[i%2] + "," + entrances[(i+1)%2]})
		s.agents, s.clients = append(s.agents, agent), append(s.clients, agent.Client(t))
	}
	return s
}

func (s *system) link(links *[]*toxiproxy.Proxy, upstream string) string {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	link := toxiproxy.NewProxy(server, upstream, harness.Addr(s.t), upstream)
	require.NoError(s.t, link.Start())
	s.t.Cleanup(link.Stop)
	*links = append(*links, link)
	return link.Listen
}

func (s *system) linkURL(links *[]*toxiproxy.Proxy, upstream string) string {
	u, err := url.Parse(upstream)
	require.NoError(s.t, err)
	u.Host = s.link(links, u.Host)
	return u.String()
}

// A fault breaks one thing, calls meanwhile, and mends it.
type fault struct {
	name   string
	upsets upset
	inject func(dice *rand.Rand, meanwhile func())
}

// upset is what a fault takes away that the limit or the order relies on.
type upset int

const (
	nothing upset = iota
	timing        // an agent's sense of time, or what Redis knew
	reach         // some agent's way to Redis
)

type server interface {
	Kill()
	Restart()
	Freeze()
	Thaw()
}

func (s *system) faults(v *vendor, killing func(agent int)) []fault {
	kill := func(p server, meanwhile func()) { p.Kill(); meanwhile(); p.Restart() }
	freeze := func(p server, meanwhile func()) { p.Freeze(); meanwhile(); p.Thaw() }
	return []fault{
		{"kill an agent", timing, func(dice *rand.Rand, meanwhile func()) {
			i := dice.IntN(len(s.agents))
			kill(s.agents[i], func() { killing(i); meanwhile() })
		}},
		{"kill a collector", nothing, func(dice *rand.Rand, meanwhile func()) { kill(pick(dice, s.collectors), meanwhile) }},
		{"kill Redis", reach, func(_ *rand.Rand, meanwhile func()) { kill(s.redis, meanwhile) }},
		{"kill ClickHouse", nothing, func(_ *rand.Rand, meanwhile func()) { kill(s.clickhouse, meanwhile) }},
		{"freeze an agent", timing, func(dice *rand.Rand, meanwhile func()) { freeze(pick(dice, s.agents), meanwhile) }},
		{"freeze a collector", nothing, func(dice *rand.Rand, meanwhile func()) { freeze(pick(dice, s.collectors), meanwhile) }},
		{"freeze Redis", reach, func(_ *rand.Rand, meanwhile func()) { freeze(s.redis, meanwhile) }},
		{"freeze ClickHouse", nothing, func(_ *rand.Rand, meanwhile func()) { freeze(s.clickhouse, meanwhile) }},
		{"FLUSHALL", timing, func(_ *rand.Rand, meanwhile func()) {
			options, err := redis.ParseURL(s.redis.URL)
			require.NoError(s.t, err)
			options.ReadTimeout = harness.Patience
			client := redis.NewClient(options)
			defer client.Close()
			require.NoError(s.t, client.FlushAll(s.t.Context()).Err())
			meanwhile()
		}},
		{"cut a link to Redis", reach, s.cutting(s.redisLinks)},
		{"slow a link to Redis", reach, s.slowing(s.redisLinks)},
		{"cut another link", nothing, s.cutting(s.otherLinks)},
		{"slow another link", nothing, s.slowing(s.otherLinks)},
		{"take the vendor down", nothing, func(_ *rand.Rand, meanwhile func()) {
			v.down.Store(true)
			meanwhile()
			v.down.Store(false)
		}},
		{"take one account down", nothing, func(dice *rand.Rand, meanwhile func()) {
			v.deadShop.Store(new(shopName(dice.IntN(shops))))
			meanwhile()
			v.deadShop.Store(nil)
		}},
	}
}

func (s *system) cutting(links []*toxiproxy.Proxy) func(*rand.Rand, func()) {
	return func(dice *rand.Rand, meanwhile func()) {
		link := pick(dice, links)
		link.Stop()
		meanwhile()
		require.NoError(s.t, link.Start())
	}
}

func (s *system) slowing(links []*toxiproxy.Proxy) func(*rand.Rand, func()) {
	const toxic = `{"name": "slow", "type": "latency", "attributes": {"latency": 300, "jitter": 250}}`
	return func(dice *rand.Rand, meanwhile func()) {
		link := pick(dice, links)
		_, err := link.Toxics.AddToxicJson(strings.NewReader(toxic))
		require.NoError(s.t, err)
		meanwhile()
		require.NoError(s.t, link.Toxics.RemoveToxic(s.t.Context(), "slow"))
	}
}

func pick[T any](dice *rand.Rand, from []T) T { return from[dice.IntN(len(from))] }

// faultLength is mostly brief, and now and then long enough for errands to expire.
func faultLength(dice *rand.Rand) time.Duration {
	if *long && dice.IntN(50) == 0 {
		return 7 * time.Second
	}
	return time.Duration(100+dice.IntN(500)) * time.Millisecond
}
