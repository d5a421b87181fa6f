package call_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	"google.golang.org/protobuf/proto"

	"github.com/outrigger-io/outrigger/shared/call"
)

func fullRecord() call.Record {
	return call.Record{
		Kind: call.KindRetry, ID: call.NewID(), ErrandID: call.NewID(), API: "crm", Unlisted: true,
		Start: time.Unix(1700000000, 5).UTC(), Duration: time.Second, Method: "POST", URL: "https://crm.test/\xff", Status: 503,
		Request:  call.Message{Headers: []byte("A: \xfe\n"), ContentType: "a/b", Body: make([]byte, 3<<20), Size: 9, Truncated: true},
		Response: call.Message{Headers: []byte("B: c\n"), ContentType: "c/d", Body: []byte("é"), Size: 2, Truncated: true},
		Outcome:  call.Transient, Cause: call.CauseStatus, Error: "busy", APIFailure: true, WouldRefuse: true,
		RetryAfter: time.Minute, LimitWait: time.Second, Declined: true, Credentials: "f", Promised: true, Reason: call.ReasonUnsafe, Keyed: true,
		Sealed: []byte{1, 0xff}, TraceID: [16]byte{1}, SpanID: [8]byte{2}, Transition: call.Transition{From: "a", To: "b", Reason: "c", OfPartition: true},
		Identity:    call.Identity{Resource: call.Hash{1}, Fields: []uint64{2, 1 << 63}, Operation: call.Hash{3}, Content: call.Hash{0xff}, Repeat: true},
		DuplicateOf: call.NewID(), Partition: "shop-7", OrderKey: call.Hash{4},
		FirstByte: time.Millisecond, Endpoint: "refund", Labels: "team=a\n", Fields: "model=b\n",
	}
}

func TestRecordsSurviveTheGeneratedOTLPTypes(t *testing.T) {
	want := []call.Record{fullRecord(), {Kind: call.KindLive, ID: call.NewID()}}
	wire, err := proto.Marshal(call.ExportRequest(call.AppendOTLP(call.AppendOTLP(nil, &want[0]), &want[1])))
	require.NoError(t, err)

	var parsed collogspb.ExportLogsServiceRequest
	require.NoError(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(wire, &parsed))
	require.Equal(t, "outrigger.retry", parsed.GetResourceLogs()[0].GetScopeLogs()[0].GetLogRecords()[0].GetEventName())
	wire, err = proto.Marshal(&parsed)
	require.NoError(t, err)

	got, err := call.DecodeRequest(wire)
	require.NoError(t, err)
	require.Equal(t, want, got)
}

func TestCreatedAtIsTheTimeInTheID(t *testing.T) {
	id := call.NewID()
	require.Equal(t, time.Unix(id.Time().UnixTime()).UTC().Truncate(time.Millisecond), call.CreatedAt(id))
}

func FuzzDecodeBatch(f *testing.F) {
	record := fullRecord()
	record.Request.Body = []byte("{}")
	whole := call.AppendOTLP(nil, &record)
	f.Add(whole)
	f.Add(whole[:len(whole)/2])
	f.Add([]byte{0x12, 0x02, 0x32, 0x05})
	f.Fuzz(func(t *testing.T, batch []byte) {
		records, err := decodeBatch(batch)
		if err != nil {
			require.ErrorIs(t, err, call.ErrMalformed)
			return
		}
		for _, record := range records {
			once := call.AppendOTLP(nil, &record)
			again, err := decodeBatch(once)
			require.NoError(t, err)
			require.Equal(t, once, call.AppendOTLP(nil, &again[0]))
		}
	})
}

// decodeBatch reads spooled records as the collector would.
func decodeBatch(batch []byte) ([]call.Record, error) {
	return call.DecodeRequest(append(call.ExportPrefix(len(batch)), batch...))
}
