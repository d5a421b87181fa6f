package bench

import (
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/seal"
	"github.com/outrigger-io/outrigger/shared/testenv"
)

var (
	drainCalls  = flag.Int("drain", 30_000, "how many calls BenchmarkCollectorDrain delivers")
	backlogSize = flag.Int("backlog", 1_000_000, "how many calls wait in BenchmarkCollectorBacklog and Fairness, and match in BenchmarkCollectorBulk")
)

const (
	shippers     = 8   // agents shipping at once
	shippedBatch = 800 // about the 2 MB that an agent sends
)

// intake is a collector fed through OTLP, as by many agents.
type intake struct {
	b         *testing.B
	database  *harness.ClickHouse
	redis     *testenv.RedisServer
	collector *harness.Collector
	logs      collogspb.LogsServiceClient
	keys      seal.Keys
	origin    string
	bodies    []string
}

func startIntake(b *testing.B) *intake { return startIntakeFor(b, "http://"+startOrigin(b).Origin, "") }

// startIntakeFor adds keys, each with its comma, to the API's entry.
func startIntakeFor(b *testing.B, origin, keys string) *intake {
	in := &intake{b: b, database: harness.StartClickHouse(b), redis: harness.StartRedis(b), origin: origin}
	for seed := range uint64(32) { // too many for ClickHouse to find repeats within a compressed block
		in.bodies = append(in.bodies, documents(seed)...)
	}
	line, keyring := seal.NewRingLine(), filepath.Join(b.TempDir(), "keyring")
	harness.WriteFile(b, keyring, line)
	ring, err := seal.ParseRing([]byte(line))
	require.NoError(b, err)
	in.keys = ring.For("local")
	policy := `{version: 1, apis: [{name: crm, match: ["` + in.origin + `/*"], ` + keys + ` health: {interval: 0}, retry: {mode: fail_and_queue, backoff: {initial: 1ms}}}]}`
	in.collector = harness.StartCollector(b, harness.CollectorOptions{
		PolicyFile: harness.PolicyFile(b, policy), Keyring: keyring, Redis: in.redis.URL, ClickHouse: in.database.DSN,
	})
	conn, err := grpc.NewClient(in.collector.GRPC, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	require.NoError(b, err)
	b.Cleanup(func() { conn.Close() })
	in.logs = collogspb.NewLogsServiceClient(conn)
	return in
}

func (in *intake) delivered(i int) call.Record {
	message := func(body string) call.Message {
		return call.Message{Headers: []byte("Content-Type: application/json\n"), ContentType: "application/json", Body: []byte(body), Size: int64(len(body))}
	}
	return call.Record{
		Kind: call.KindLive, ID: call.NewID(), API: "crm", Start: time.Now(), Duration: time.Millisecond, Method: http.MethodPost,
		URL: in.origin + "/v1/" + strconv.Itoa(i), Status: http.StatusOK, Outcome: call.Delivered,
		Request: message(in.bodies[i%len(in.bodies)]), Response: message(in.bodies[(i*7+1)%len(in.bodies)]),
	}
}

func (in *intake) promised(i int) call.Record {
	r := in.delivered(i)
	r.Status, r.Outcome, r.Cause, r.Promised, r.Response = 0, call.NotSent, call.CauseBreakerOpen, true, call.Message{}
	request := &seal.Request{API: r.API, Method: r.Method, Origin: in.origin, Target: "/v1/orders/0", Header: http.Header{}, Body: r.Request.Body}
	r.Sealed, _ = in.keys.Seal(r.ID, request) // without it the call is not owed, which each benchmark checks
	return r
}

// batchOf makes the records from first on, of which there are n in all.
func batchOf(first, size, n int, record func(int) call.Record) []call.Record {
	records := make([]call.Record, min(size, n-first))
	for i := range records {
		records[i] = record(first + i)
	}
	return records
}

// spooled is a batch as an agent has it ready to ship.
func spooled(records []call.Record) []byte {
	batch := make([]byte, 0, 3000*len(records))
	for i := range records {
		batch = call.AppendOTLP(batch, &records[i])
	}
	return batch
}

// inPlace sends a batch as an agent does, from where it lies.
type inPlace struct {
	encoding.CodecV2
	batch []byte
}

func (c inPlace) Marshal(any) (mem.BufferSlice, error) {
	return mem.BufferSlice{mem.SliceBuffer(call.ExportPrefix(len(c.batch))), mem.SliceBuffer(c.batch)}, nil
}

func (in *intake) export(batch []byte) error {
	ctx := metadata.AppendToOutgoingContext(in.b.Context(), "authorization", "Bearer "+harness.AgentToken("local"))
	_, err := in.logs.Export(ctx, nil, grpc.WaitForReady(true), grpc.ForceCodecV2(inPlace{encoding.GetCodecV2(proto.Name), batch}))
	return err
}

func (in *intake) ship(n int, record func(int) call.Record) {
	var group errgroup.Group
	group.SetLimit(shippers)
	for first := 0; first < n; first += shippedBatch {
		group.Go(func() error { return in.export(spooled(batchOf(first, shippedBatch, n, record))) })
	}
	require.NoError(in.b, group.Wait())
}

func BenchmarkCollectorDrain(b *testing.B) {
	in := startIntake(b)
	in.ship(*drainCalls, in.promised)
	const inState = "SELECT count() FROM call_states FINAL WHERE state = "
	require.Equal(b, strconv.Itoa(*drainCalls), in.database.SQL(b, inState+"'retrying'"))
	harness.StartAgent(b, harness.AgentOptions{Collector: in.collector.GRPC})
	start := time.Now()
	in.database.WaitSQL(b, inState+"'success'", strconv.Itoa(*drainCalls))
	printTable(b, []string{fmt.Sprintf("delivered and recorded\t%.0f retries/s", float64(*drainCalls)/time.Since(start).Seconds())})
}

func BenchmarkCollectorBacklog(b *testing.B) {
	in := startIntake(b)
	require.Less(b, in.collector.Do(b, http.MethodPost, "/apis/crm/pause", struct{}{}).Status, 300)
	rows, waiting := []string{"waiting\tcollector RSS after ingest\trestarted\tRedis RSS\tcollector CPU"}, 0
	for _, size := range []int{0, *backlogSize / 10, *backlogSize} {
		in.ship(size-waiting, in.promised)
		waiting = size
		require.Equal(b, strconv.Itoa(size), in.database.SQL(b, "SELECT count() FROM calls WHERE state = 'retrying'"))
		afterIngest := memoryMB(b, in.collector.Pid(), "VmRSS")
		in.collector.Restart() // what is left is the cost of the queue, without the buffers of ingest
		const watched = 10 * time.Second
		time.Sleep(watched)
		cpu := cpuTime(b, in.collector.Pid())
		time.Sleep(watched)
		rows = append(rows, fmt.Sprintf("%d\t%.0f MB\t%.0f MB\t%.0f MB\t%.1f%% of a core", size, afterIngest, memoryMB(b, in.collector.Pid(), "VmRSS"),
			memoryMB(b, in.redis.Pid, "VmRSS"), 100*float64(cpuTime(b, in.collector.Pid())-cpu)/float64(watched)))
	}
	printTable(b, rows)
}

// BenchmarkCollectorBulk starts a bulk retry of a tenth of the calls and then of all, and stops each after -drain deliveries.
func BenchmarkCollectorBulk(b *testing.B) {
	in := startIntake(b)
	rows, stored := []string{"matched\tto start\tretries/s\tcollector peak RSS"}, 0
	for _, size := range []int{*backlogSize / 10, *backlogSize} {
		in.ship(size-stored, func(i int) call.Record {
			r := in.promised(i)
			r.Promised = false
			return r
		})
		stored = size - *drainCalls
		in.collector.Restart() // forgets the peak of ingest
		agent := harness.StartAgent(b, harness.AgentOptions{Collector: in.collector.GRPC})
		var bulk struct {
			ID                 string
			Matched, Delivered int
		}
		asked := time.Now()
		in.collector.Do(b, http.MethodPost, "/bulk-retries", map[string]string{"api": "crm"}).Decode(b, &bulk)
		started := time.Now()
		for seen := 0; seen < *drainCalls; seen = bulk.Delivered {
			harness.Eventually(b, "more deliveries", func() bool {
				time.Sleep(time.Second)
				in.collector.Get(b, "/bulk-retries/"+bulk.ID, &bulk)
				return bulk.Delivered > seen
			})
		}
		rows = append(rows, fmt.Sprintf("%d\t%.1f s\t%.0f\t%.0f MB", bulk.Matched, started.Sub(asked).Seconds(),
			float64(bulk.Delivered)/time.Since(started).Seconds(), memoryMB(b, in.collector.Pid(), "VmHWM")))
		require.Equal(b, http.StatusOK, in.collector.Do(b, http.MethodDelete, "/bulk-retries/"+bulk.ID, nil).Status)
		require.NoError(b, agent.Stop())
	}
	printTable(b, rows)
}
