package ops

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/auth"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/policy"
)

func TestATeamTriesItsOwnFileAndLearnsNothingOfOthers(t *testing.T) {
	t.Parallel()
	f, dir := newFixture(t), t.TempDir()
	for name, text := range map[string]string{
		"policy.yml": "include: ['*.yaml']\napis: [{name: mail, owner: growth, match: 'http://127.0.0.1:2'}]",
		"sales.yaml": "owner: sales\napis: [{name: crm, match: 'http://127.0.0.1:1'}]",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	var err error
	f.o.Policy, err = policy.NewSource(filepath.Join(dir, "policy.yml"), slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	for range 2 {
		own, other := attempt(time.Now().Add(-time.Minute), 200), attempt(time.Now().Add(-time.Minute), 200)
		other.API, other.Owner, other.URL = "mail", "growth", "http://127.0.0.1:2/letters"
		f.insert(t, own, other, unlistedCall("erp", "http://erp/user7/x"))
	}
	ctx := auth.With(t.Context(), wire.Identity{Name: "ci", Teams: model.Teams{"sales": model.Viewer}})
	seen, err := f.Suggest(ctx, "", time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Regexp(t, `(?s)http://erp/\*.*/orders`, seen.YAML)
	require.NotContains(t, seen.YAML, "letters")

	for pattern, listed := range map[string]bool{"http://erp": true, "http://erp/user7": false} {
		result, err := f.CheckPolicy(ctx, wire.PolicyCheck{Policy: "owner: sales\napis: [{name: erp, match: '" + pattern + "'}]"}, time.Time{}, time.Time{})
		require.NoError(t, err)
		require.True(t, result.Loss)
		require.Equal(t, []string{"unprotected", "crm"}, []string{result.Traffic[0].Kind, result.Traffic[0].From})
		require.Equal(t, listed, len(result.Traffic) == 2, "%v", result.Traffic)
		require.Len(t, result.Notes, 1)
		require.Contains(t, result.Notes[0], "2 calls to erp are nobody's yet")
	}
	theirs, err := f.Endpoints(ctx, "mail", time.Time{}, time.Time{})
	require.NoError(t, err)
	require.Empty(t, theirs)
}
