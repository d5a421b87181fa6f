package sdk_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/plugins/sdk"
	"github.com/outrigger-io/outrigger/plugins/sdk/sdktest"
)

type scripted struct {
	Name string     `json:"name"`
	Key  sdk.Secret `json:"key"`

	do func(*sdk.Request) error
}

func (s *scripted) Request(_ context.Context, r *sdk.Request) error { return s.do(r) }

func run(t *testing.T, do func(*sdk.Request) error) (*sdktest.Result, error) {
	req := httptest.NewRequest(http.MethodPost, "https://api.test/a%2Fb?x=1", strings.NewReader("body"))
	req.Header = http.Header{"Keep": {"1", "\xff"}, "Drop": {"x"}, "Edit": {"old"}}
	return sdktest.New(t, &scripted{do: do}, "").Request(req)
}

func TestChangesComeThrough(t *testing.T) {
	got, err := run(t, func(r *sdk.Request) error {
		r.Header.Del("Drop")
		r.Header["Edit"][0] = "new"
		r.URL.RawQuery += "&y=2"
		r.Body[0] = 'B'
		return nil
	})
	require.NoError(t, err)
	require.Equal(t, http.Header{"Keep": {"1", "\xff"}, "Edit": {"new"}}, got.Header)
	require.Equal(t, "https://api.test/a%2Fb?x=1&y=2", got.URL.String())
	require.Equal(t, "Body", got.Body)

	got, err = run(t, func(r *sdk.Request) error { r.Body = nil; return nil })
	require.NoError(t, err)
	require.Empty(t, got.Body)
}

func TestFailures(t *testing.T) {
	for want, do := range map[string]func(*sdk.Request) error{
		"may not change":     func(r *sdk.Request) error { r.URL.Host = "other.test"; return nil },
		"panic: boom":        func(*sdk.Request) error { panic("boom") },
		"refused: no":        func(*sdk.Request) error { return sdk.Refuse("no") },
		"refused":            func(*sdk.Request) error { return sdk.Refuse("") },
		"bad key [REDACTED]": func(r *sdk.Request) error { r.Redact("k-1"); return errors.New("bad key k-1") },
	} {
		_, err := run(t, do)
		require.ErrorContains(t, err, want)
	}
}

func TestConfigIsStrict(t *testing.T) {
	for config, want := range map[string]string{
		`{"label": "a"}`:    `config: unknown field "label"`,
		`{"name": 5}`:       "name: must be text; put quotes round it",
		`{"key": "s3cret"}`: "key: write it as {file: PATH} or {env: NAME}",
	} {
		require.EqualError(t, sdktest.Check(&scripted{}, config), want)
	}
}

func TestSecretFileIsReadEachTime(t *testing.T) {
	secret := sdk.Secret{File: filepath.Join(t.TempDir(), "key")}
	require.NoError(t, secret.Check(&sdk.Setup{DryRun: true}, "key"))
	require.ErrorIs(t, secret.Check(&sdk.Setup{}, "key"), os.ErrNotExist)
	for text, want := range map[string]string{"one\n": "one", "\ufefftwo\r\n": "two"} {
		require.NoError(t, os.WriteFile(secret.File, []byte(text), 0o600))
		got, err := secret.Read()
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}
