package policy

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestSourceKeepsTheLastGoodPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "policy.yaml")
		save := func(text string, wait time.Duration) {
			require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
			time.Sleep(wait)
			synctest.Wait()
		}
		save("nonsense: 1", 0)
		_, err := NewSource(path, slog.New(slog.DiscardHandler))
		require.ErrorContains(t, err, "policy.yaml:1")

		save(oneAPI+"owner: first", 0)
		s, err := NewSource(path, slog.New(slog.DiscardHandler))
		require.NoError(t, err)
		go func() { _ = s.Run(t.Context()) }()
		first, changed := s.Current(), s.Changed()

		save("version: 1", reloadInterval) // half saved, and seen once
		for _, bad := range []string{"", oneAPI + "ownr: x"} {
			save(bad, time.Second)
			require.Error(t, s.Err())
		}
		save(oneAPI+"owner: first # a comment", time.Second)
		require.NoError(t, s.Err())
		require.NoError(t, os.Remove(path))
		time.Sleep(time.Second)
		synctest.Wait()
		require.ErrorIs(t, s.Err(), os.ErrNotExist)
		require.Equal(t, first.Version(), s.Current().Version())
		require.Equal(t, changed, s.Changed())

		save(oneAPI+"owner: second", time.Second)
		<-changed
		require.NoError(t, s.Err())
		require.Equal(t, "second", s.Current().API("crm").Owner)
	})
}
