package policy

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMainFileIsTriedWithTheTeamsThatItDoesNotBring(t *testing.T) {
	t.Setenv("TEAM_A__HOST", "hidden.test")
	t.Setenv("TEAM_B__HOST", "hidden.test")
	s := newSite(t)
	s.write("a", "owner: a\napis: [{name: a1, match: '${TEAM_A__HOST}'}]")
	source := s.start()
	try := func(text string, included map[string]string) (*Policy, error) {
		return source.TryMain(&Draft{Name: "draft", Text: text, Included: included, LookupEnv: func(string) (string, bool) { return "", false }})
	}
	next, err := try(mainWithTeams, map[string]string{})
	require.NoError(t, err)
	require.Equal(t, source.Current().Version(), next.Version())

	next, err = try(mainWithTeams, map[string]string{"teams/b.yaml": "owner: b\napis: [{name: b1, match: '${TEAM_B__HOST:-b.test}'}]"})
	require.NoError(t, err)
	require.Equal(t, []string{"b.test/*"}, next.API("b1").Match)

	next, err = try("version: 1", map[string]string{})
	require.NoError(t, err)
	require.Empty(t, next.APIs)

	_, err = try("include: [teams/*.yaml]\napis: [{name: a1, match: x.test}]", map[string]string{})
	require.ErrorContains(t, err, "already the name")

	source.Vet(func(_, _ *Policy) error { return errors.New("no such plugin") })
	_, err = try("version: 1", map[string]string{})
	require.ErrorContains(t, err, "no such plugin")
}
