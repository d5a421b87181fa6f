package spool

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, dir string) *Spool {
	s, err := Open(dir, MinSize, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	return s
}

// ship takes everything that a lane holds.
func ship(t *testing.T, s *Spool, lane Lane) (records []string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for s.Stats().Records[lane] > 0 {
		batch, err := s.Take(ctx, lane)
		require.NoError(t, err)
		for i := range batch.Len() {
			records = append(records, string(batch.Records(i, i+1)))
		}
		batch.Done()
	}
	return records
}

func promise(t *testing.T, s *Spool, record string) {
	_, err := s.Promise([]byte(record))
	require.NoError(t, err)
}

func segmentFiles(t *testing.T, dir string) []string {
	files, err := filepath.Glob(filepath.Join(dir, "*.seg"))
	require.NoError(t, err)
	return files
}

func TestRecordsOutliveARestartAndUrgentOnesGoFirst(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	s.Add(Ordinary, []byte("call"))
	promise(t, s, "promise")
	s.Add(Urgent, []byte("result"))
	s.Close()

	s = open(t, dir)
	defer s.Close()
	soon, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := s.Take(soon, Ordinary)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	require.Equal(t, []string{"promise", "result"}, ship(t, s, Urgent))
	require.Equal(t, []string{"call"}, ship(t, s, Ordinary))
	require.NoError(t, s.Drain(t.Context()))
	require.Empty(t, segmentFiles(t, dir))
}

func TestAReleasedBatchComesAgain(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	shipped, err := s.Promise([]byte("first"))
	require.NoError(t, err)
	batch, err := s.Take(t.Context(), Urgent)
	require.NoError(t, err)
	promise(t, s, "second")
	batch.Release()
	select {
	case <-shipped:
		t.Fatal("a released batch counts as shipped")
	default:
	}
	require.Equal(t, []string{"first", "second"}, ship(t, s, Urgent))
	<-shipped
}

func TestConcurrentRecordsShipOnce(t *testing.T) {
	s := open(t, t.TempDir())
	defer s.Close()
	const writers, each = 32, 20
	var work sync.WaitGroup
	for w := range writers {
		work.Go(func() {
			for i := range each {
				s.Add(Ordinary, fmt.Appendf(nil, "call %d %d", w, i))
				err := ErrStalled
				for ; errors.Is(err, ErrStalled); time.Sleep(time.Millisecond) { // as a busy machine's disk may
					_, err = s.Promise(fmt.Appendf(nil, "promise %d %d", w, i))
				}
				assert.NoError(t, err)
			}
		})
	}
	var got []string
	for len(got) < writers*each {
		got = append(got, ship(t, s, Urgent)...)
		time.Sleep(time.Millisecond)
	}
	work.Wait()
	got = append(got, ship(t, s, Ordinary)...)
	distinct := map[string]bool{}
	for _, record := range got {
		distinct[record] = true
	}
	require.Len(t, got, 2*writers*each)
	require.Len(t, distinct, len(got))
	require.Equal(t, [2]int64{}, s.Stats().Bytes)
}

func TestAFullSpoolShedsOrdinaryRecordsAndRefusesPromises(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	defer s.Close()
	large := strings.Repeat("x", MinSize/7)
	const calls = 10
	for i := range calls {
		s.Add(Ordinary, fmt.Append(nil, i, large))
		require.Eventually(t, func() bool {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.lanes[Ordinary].pending == nil && s.lanes[Ordinary].writing == nil
		}, time.Minute, time.Millisecond)
	}
	promised := 0
	for ; ; promised++ {
		if _, err := s.Promise([]byte(large[:MinSize/10])); err != nil {
			require.ErrorIs(t, err, ErrFull)
			break
		}
	}
	require.Equal(t, 8, promised)
	s.Add(Urgent, []byte("a result still fits"))
	s.Sync()

	var onDisk int64
	for _, file := range segmentFiles(t, dir) {
		info, err := os.Stat(file)
		require.NoError(t, err)
		onDisk += info.Size()
	}
	require.LessOrEqual(t, onDisk, int64(MinSize))
	require.Len(t, ship(t, s, Urgent), promised+1)
	require.Equal(t, []string{fmt.Sprint(calls-1, large)}, ship(t, s, Ordinary), "the newest is kept")
	require.EqualValues(t, calls-1, s.Stats().Dropped[LossFull])
}

func TestDamageCostsOnlyItsOwnRecord(t *testing.T) {
	var forged frames
	forged.add([]byte("forged"))
	forged.sign(0)
	records := []string{"first", "second" + string(forged.data), "third"}
	var whole frames
	for _, record := range records {
		whole.add([]byte(record))
	}
	const salt = 7
	whole.sign(salt)

	for at := range whole.data {
		data := bytes.Clone(whole.data)
		data[at] ^= 0xFF
		ends, damaged := unframe(data, salt)
		require.Len(t, ends, 2, "byte %d", at)
		require.EqualValues(t, 1, damaged)
		kept := string(data[:ends[1]])
		require.Contains(t, []string{records[0] + records[1], records[0] + records[2], records[1] + records[2]}, kept)
	}
}

func TestTornAndForeignFilesDoNotStopIt(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	promise(t, s, "whole")
	promise(t, s, "torn")
	s.Close()
	require.NoError(t, os.Truncate(segmentFiles(t, dir)[0], 2*headerBytes+7))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "v1-urgent-0000000000000009-00000001.seg"), []byte("noise"), 0o600))
	newer := filepath.Join(dir, "v2-urgent-0000000000000001-00000001.seg")
	require.NoError(t, os.WriteFile(newer, []byte("from a newer agent"), 0o600))

	s = open(t, dir)
	defer s.Close()
	promise(t, s, "new")
	require.Equal(t, []string{"whole", "new"}, ship(t, s, Urgent))
	require.EqualValues(t, 2, s.Stats().Dropped[LossDamaged])
	require.Equal(t, []string{newer}, segmentFiles(t, dir))
}

// limitFiles makes the kernel refuse to grow any file past size, as a full disk does.
func limitFiles(t *testing.T, size uint64) (lift func()) {
	signal.Ignore(syscall.SIGXFSZ)
	var old syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &old))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: size, Max: old.Max}))
	lift = func() { require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &old)) }
	t.Cleanup(lift)
	return lift
}

func TestAFullDiskRefusesPromisesAndShipsTheRestFromMemory(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	promise(t, s, "kept")
	const limit = 256 << 10
	tooLarge := strings.Repeat("x", limit)
	lift := limitFiles(t, limit)

	_, err := s.Promise([]byte(tooLarge))
	require.ErrorIs(t, err, syscall.EFBIG)
	s.Add(Urgent, []byte("result"+tooLarge))
	s.Sync()
	s.Add(Urgent, []byte("next"+tooLarge))
	s.Sync()
	require.Error(t, s.Stats().DiskError)
	require.Len(t, segmentFiles(t, dir), 1, "failed writes leave no empty files")
	require.Equal(t, []string{"kept", "result" + tooLarge, "next" + tooLarge}, ship(t, s, Urgent))

	_, err = s.Promise([]byte(tooLarge))
	require.Error(t, err)
	lift()
	promise(t, s, "after")
	require.NoError(t, s.Stats().DiskError)
	s.Close()

	s = open(t, dir)
	defer s.Close()
	require.Equal(t, []string{"after"}, ship(t, s, Urgent), "a refused promise must not come back")
	require.Zero(t, s.Stats().Dropped[LossDamaged])
}

func TestAnUnreadableFileIsKeptAndBlocksNothing(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	promise(t, s, "first")
	s.Close()
	file := segmentFiles(t, dir)[0]

	s = open(t, dir)
	defer s.Close()
	// Unlike a change of mode, a link to itself stops root too.
	require.NoError(t, os.Remove(file))
	require.NoError(t, os.Symlink(file, file))
	promise(t, s, "second")
	require.Equal(t, []string{"second"}, ship(t, s, Urgent))
	require.Equal(t, []string{file}, segmentFiles(t, dir))
}
