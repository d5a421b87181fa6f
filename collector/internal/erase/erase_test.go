package erase

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/audit"
	"github.com/outrigger-io/outrigger/collector/internal/ingest"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/retry/lifecycle"
	"github.com/outrigger-io/outrigger/collector/internal/retry/retrytest"
	"github.com/outrigger-io/outrigger/collector/internal/store/admin"
	"github.com/outrigger-io/outrigger/collector/internal/store/chtest"
	"github.com/outrigger-io/outrigger/collector/internal/store/erasure"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/seal"
)

func TestMain(m *testing.M) { chtest.Main(m) }

type rig struct {
	*retrytest.Rig
	admin *admin.Admin
	guard *Guard
}

func newRig(t *testing.T, redisArgs ...string) *rig {
	p, err := policy.Parse("policy.yaml", []byte("version: 1\napis: [{name: crm, match: ['crm.test/*'], retry: {mode: fail_and_queue}}]"), nil)
	require.NoError(t, err)
	r := &rig{Rig: retrytest.New(t, p, redisArgs...)}
	r.admin, r.guard = admin.New(r.DB), &Guard{Store: erasure.New(r.DB), Next: (&ingest.Receiver{Engine: r.Engine}).Receive}
	return r
}

// service remembers nothing of an earlier one, like a collector after a restart.
func (r *rig) service() *Service {
	return New(Options{Engine: r.Engine, Log: r.Log, Store: r.guard.Store, Audit: audit.New(r.Log, r.admin), Redis: r.Redis})
}

func (r *rig) ingest(rows ...model.Row) {
	_, err := r.guard.Receive(r.T.Context(), append([]model.Row{}, rows...))
	require.NoError(r.T, err)
}

// erase has a new service take each step.
func (r *rig) erase(value string, e model.Erasure) model.Erasure {
	ctx := r.T.Context()
	e.ID, e.CreatedAt = call.NewID(), time.Now()
	require.NoError(r.T, r.service().Start(ctx, e, value))
	return r.await(e)
}

func (r *rig) await(e model.Erasure) model.Erasure {
	ctx := r.T.Context()
	for deadline := time.Now().Add(3 * time.Minute); e.Phase < model.ErasureDone; time.Sleep(100 * time.Millisecond) {
		require.True(r.T, time.Now().Before(deadline), "still in phase %d", e.Phase)
		require.NoError(r.T, r.service().pass(ctx))
		var err error
		e, _, err = r.guard.Store.Get(ctx, e.ID)
		require.NoError(r.T, err)
	}
	return e
}

// owed is a promised call whose record shows nothing of its body.
func (r *rig) owed(header http.Header, body []byte) model.Row {
	row := retrytest.PromisedRow(call.NewID())
	row.URL = "https://crm.test/leads"
	var err error
	row.Sealed, err = r.Keyring.Current().For(row.Workload).Seal(row.ID, &seal.Request{API: "crm", Method: "POST", Origin: "https://crm.test", Target: "/leads", Header: header, Body: body})
	require.NoError(r.T, err)
	return row
}

func delivered(change func(*model.Row)) model.Row {
	row := retrytest.PromisedRow(call.NewID())
	row.URL, row.Outcome, row.Status, row.Promised, row.Sealed = "https://crm.test/leads", call.Delivered, 200, false, nil
	change(&row)
	return row
}

// claim returns the record of a retry that the sender has been given.
func (r *rig) claim(of model.Row, sender string) model.Row {
	claim := model.Claim{
		Stamp: model.Stamp{Key: model.Key{ID: of.ID, Workload: of.Workload}, At: r.Now()}, ClaimID: uuid.New(), Attempt: 1, Sender: sender, Automatic: true, Expires: r.Now().Add(time.Hour),
	}
	require.NoError(r.T, r.Record(r.T.Context(), []model.Fact{claim}))
	return model.Row{Workload: sender, Record: call.Record{
		Kind: call.KindRetry, ID: of.ID, ErrandID: claim.ClaimID, API: "crm", Start: time.Now(), Method: "POST", URL: of.URL, Outcome: call.Delivered, Status: 201,
	}}
}

func (r *rig) shown(row model.Row) string {
	return r.Value(fmt.Sprintf("SELECT concat_ws(' ', trimRight(concat_ws(' ', state, reason)), toString(retry_count), url, toString(retryable)) FROM calls WHERE id = '%s'", row.ID))
}

func zipped(text string) []byte {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.Bytes()
}

func TestErasureLeavesNothingOnDisk(t *testing.T) {
	const value, name = "ada.lovelace@example.com", "lovelace"
	redisDir, ctx := t.TempDir(), t.Context()
	r := newRig(t, "--dir", redisDir, "--rdbcompression", "no")

	successes := []model.Row{
		delivered(func(row *model.Row) { row.URL += "?email=ada.lovelace%40example.com" }),
		delivered(func(row *model.Row) { row.Request.Headers = []byte("X-User: Ada.Lovelace@Example.com\n") }),
		delivered(func(row *model.Row) { row.Request.Body = []byte(`{"to":"ada.lovelace\u0040example.com"}`) }),
		delivered(func(row *model.Row) { row.Response.Body = []byte(`<to>ada.lovelace&#64;example.com</to>`) }),
		delivered(func(row *model.Row) { row.Response.Headers = []byte("Location: /u/" + value + "\n") }),
		delivered(func(row *model.Row) { row.Error = "no mailbox " + value }),
	}
	long, packed := r.owed(nil, []byte(strings.Repeat(" ", 1<<20)+value)), r.owed(http.Header{"Content-Encoding": {"gzip"}}, zipped(strings.Repeat("to="+value+"&", 9)))
	labelled, failed, answered, inFlight := r.owed(nil, nil), r.owed(nil, []byte(value)), r.owed(nil, nil), r.owed(nil, []byte(value))
	labelled.Partition, inFlight.Partition, failed.Promised, failed.Reason = value, value, false, call.ReasonRejected
	other, otherOwed := delivered(func(row *model.Row) { row.URL += "/mary.byron@example.com"; row.Partition = "shop-7" }), r.owed(nil, []byte("mary.byron@example.com"))
	locked := retrytest.PromisedRow(call.NewID())
	all := append([]model.Row{long, packed, labelled, failed, answered, inFlight, other, otherOwed, locked}, successes...)
	r.ingest(all...)
	reply, late := r.claim(answered, "relay"), r.claim(inFlight, "relay")
	var err error
	reply.Sealed, err = r.Keyring.Current().For("relay").SealReply(reply.ID, &seal.Reply{Status: 201, Body: []byte(value)})
	require.NoError(t, err)
	r.ingest(reply)

	require.NoError(t, r.admin.PutAudit(ctx,
		model.AuditEntry{ID: call.NewID(), Time: time.Now(), Action: model.ActionPayloadView, Params: "q=ada.lovelace%40example.com", Note: "kept"},
		model.AuditEntry{ID: call.NewID(), Time: time.Now(), Action: model.ActionCancel, Note: "for " + value}))
	require.NoError(t, r.admin.PutBulk(ctx, model.Bulk{Kind: model.KindRetry, ID: call.NewID(), Phase: model.BulkDone, Filter: "q=ada.lovelace%40example.com"}))
	require.NoError(t, r.DB.Exec(ctx, "INSERT INTO partition_holds (api, partition, reason) VALUES ('crm', '"+value+"', 'paused'), ('crm', 'shop-7', 'paused')"))
	require.NoError(t, r.Redis.HSet(ctx, "outrigger:v1:a:"+value, "n", 1).Err())
	require.NoError(t, r.Redis.HSet(ctx, "outrigger:v1:hash", "crm "+value, 1, "slot", `["`+value+`"]`, "other", 1).Err())
	require.NoError(t, r.Redis.ZAdd(ctx, "outrigger:v1:zset", redis.Z{Member: value}).Err())
	require.NoError(t, r.Redis.SAdd(ctx, "outrigger:v1:set", value).Err())
	require.NoError(t, r.Redis.RPush(ctx, "outrigger:v1:list", value).Err())

	traces := map[string][]byte{"the name": []byte(name), "a sealed request": packed.Sealed, "a sealed reply": reply.Sealed}
	dir := chtest.Engine(t).Dir
	for what, trace := range traces {
		require.NotEmpty(t, filesWith(t, dir, trace), "the search must find %s beforehand", what)
	}
	require.NoError(t, r.Redis.Save(ctx).Err())
	require.NotEmpty(t, filesWith(t, redisDir, []byte(name)))

	preview := r.erase(value, model.Erasure{DryRun: true})
	assert.Equal(t, model.ErasurePreviewed, preview.Phase)
	assert.Equal(t, []uint64{15, 12, 4, 1, 1}, []uint64{preview.Searched, preview.Matched, preview.Owed, preview.Undelivered, preview.Unreadable})
	assert.Equal(t, "retrying backoff 0 https://crm.test/leads true", r.shown(long))

	done := r.erase(value, model.Erasure{})
	require.Equal(t, model.ErasureDone, done.Phase)
	assert.Equal(t, preview.Matched, done.Matched)
	for what, trace := range traces {
		assert.Empty(t, filesWith(t, dir, trace), what)
	}

	// The spool is replayed, and the retry that was on its way reports.
	late.Response.Body, late.Partition = []byte(value), value
	r.ingest(append(all, reply, late)...)
	for what, trace := range traces {
		assert.Empty(t, filesWith(t, dir, trace), "%s, after a replay", what)
	}
	require.NoError(t, r.Redis.Save(ctx).Err())
	assert.Empty(t, filesWith(t, redisDir, []byte(name)))
	assert.Equal(t, []string{"other"}, r.Redis.HKeys(ctx, "outrigger:v1:hash").Val())

	for _, row := range successes {
		assert.Equal(t, "success 0 [ERASED] false", r.shown(row))
	}
	for _, row := range []model.Row{long, packed, labelled, failed} {
		assert.Equal(t, "cancelled erased 0 [ERASED] false", r.shown(row))
	}
	assert.Equal(t, "success 1 [ERASED] false", r.shown(answered))
	assert.Equal(t, "success 1 [ERASED] false", r.shown(inFlight))
	assert.Equal(t, "success 0 https://crm.test/leads/mary.byron@example.com false", r.shown(other))
	assert.Equal(t, "retrying backoff 0 https://crm.test/leads true", r.shown(otherOwed))
	assert.Equal(t, "shop-7", r.Value("SELECT max(partition) FROM calls"))
	assert.Equal(t, "shop-7", r.Value("SELECT max(partition) FROM partition_holds"))
	assert.Equal(t, "15 17", r.Value("SELECT concat_ws(' ', toString((SELECT count() FROM calls)), toString(count()))::String FROM attempts"))
	assert.Equal(t, "['[ERASED]','kept']", r.Value("SELECT toString(arraySort(groupArray(note))) FROM audit"))
	assert.Equal(t, "q=[ERASED]", r.Value("SELECT filter FROM bulk_retries"))
	assert.Empty(t, r.Value("SELECT max(sealed) FROM erasures"))
	refusals, err := r.Request(ctx, []uuid.UUID{failed.ID}, lifecycle.Ask{ID: call.NewID(), Single: true})
	require.NoError(t, err)
	assert.ErrorIs(t, refusals[failed.ID], lifecycle.ErrNotSealed)
}

func TestALongerNameIsLeftAndTold(t *testing.T) {
	r := newRig(t)
	own, neighbour := r.owed(nil, []byte(`{"shop":"shop-7"}`)), r.owed(nil, []byte(`{"shop":"shop-7-eu"}`))
	own.Partition, neighbour.Partition = "shop-7", "shop-7-eu"
	r.ingest(own, neighbour, r.owed(nil, []byte(`{"shop":"shop-70"}`)))
	require.NoError(t, r.DB.Exec(t.Context(), "INSERT INTO partition_holds (api, partition, reason) VALUES ('crm', 'shop-7', 'paused'), ('crm', 'shop-7-eu', 'paused')"))

	done := r.erase("shop-7", model.Erasure{})
	assert.Equal(t, []uint64{1, 1}, []uint64{done.Matched, done.Joined})
	assert.Equal(t, []uuid.UUID{neighbour.ID}, done.JoinedSample)
	assert.Equal(t, "cancelled erased 0 [ERASED] false", r.shown(own))
	assert.Equal(t, "retrying paused 0 https://crm.test/leads true", r.shown(neighbour))
	assert.Equal(t, "shop-7-eu", r.Value("SELECT max(partition) FROM partition_holds"))
}

func TestSearchCrossesPagesAndRefusesACommonValue(t *testing.T) {
	r := newRig(t)
	rows := make([]model.Row, 2*rowsAPage+10)
	for i := range rows {
		rows[i] = delivered(func(row *model.Row) { row.URL += fmt.Sprintf("/user-%d", i%1000) })
	}
	r.ingest(rows...)
	r.ingest(rows[:rowsAPage]...)

	found := r.erase("user-10", model.Erasure{DryRun: true})
	assert.Equal(t, []uint64{uint64(len(rows)), 10}, []uint64{found.Searched, found.Matched})

	refused := r.erase("leads", model.Erasure{})
	assert.Equal(t, model.ErasureRefused, refused.Phase)
	assert.Contains(t, refused.Trouble, "10010 of 10010 calls")
	r.ingest(rows[0])
	assert.Equal(t, "0", r.Value("SELECT toString(countIf(url = '[ERASED]')) FROM records"))
	assert.Equal(t, model.ErasurePreviewed, r.erase("leads", model.Erasure{DryRun: true, AllowMany: true}).Phase)
}

func TestAnInsertThatOutlastsAnErasureIsEmptied(t *testing.T) {
	r := newRig(t)
	row := delivered(func(row *model.Row) { row.URL += "/user-10" })
	r.ingest(row)
	store := r.guard.Next
	r.guard.Next = func(ctx context.Context, rows []model.Row) (int, error) {
		require.Equal(t, model.ErasureDone, r.erase("user-10", model.Erasure{}).Phase)
		return store(ctx, rows)
	}
	r.ingest(row)
	assert.Equal(t, "[ERASED]", r.Value("SELECT arrayStringConcat(groupUniqArray(url)) FROM records"))
}
