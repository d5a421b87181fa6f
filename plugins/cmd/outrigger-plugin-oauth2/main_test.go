package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/plugins/sdk/sdktest"
)

func authorize(t *testing.T, tokenServer http.HandlerFunc) (*sdktest.Result, error) {
	server := httptest.NewServer(tokenServer)
	defer server.Close()
	t.Setenv("SECRET", "s3cret")
	step := sdktest.New(t, &oauth{}, fmt.Sprintf(
		`{"token_url": %q, "client_id": "me", "client_secret": {"env": "SECRET"}, "scopes": ["a", "b"], "params": {"audience": "crm"}}`, server.URL))
	req := httptest.NewRequest(http.MethodGet, "https://api.test/", nil)
	req.Header.Set("Authorization", "Bearer stale")
	return step.Request(req)
}

func TestGrant(t *testing.T) {
	got, err := authorize(t, func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		assert.Equal(t, "me:s3cret", user+":"+password)
		assert.NoError(t, r.ParseForm())
		assert.Equal(t, "audience=crm&grant_type=client_credentials&scope=a+b", r.PostForm.Encode())
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token": "live", "expires_in": 60}`)
	})
	require.NoError(t, err)
	require.Equal(t, []string{"Bearer live"}, got.Header["Authorization"])
	require.Equal(t, []string{"live"}, got.Secrets)
}

func TestRefusedGrantHidesTheSecret(t *testing.T) {
	_, err := authorize(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, `{"error": "invalid_client", "error_description": "s3cret is wrong"}`)
	})
	require.EqualError(t, err, "get a token: the server answered 401 invalid_client")
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	_, err := authorize(t, func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/", r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
	})
	require.ErrorContains(t, err, "307")
}

func TestTokenLifeCycle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fetches atomic.Int32
		var down atomic.Bool
		c := &cache{fetch: func() (string, time.Time, error) {
			time.Sleep(100 * time.Millisecond)
			if n := fetches.Add(1); !down.Load() {
				return fmt.Sprint("t", n), time.Now().Add(time.Hour), nil
			}
			return "", time.Time{}, errors.New("down")
		}}
		after := func(d time.Duration, want string) {
			t.Helper()
			time.Sleep(d)
			token, err := c.get(t.Context())
			if err != nil {
				token = err.Error()
			}
			assert.Equal(t, want, token)
		}
		var callers sync.WaitGroup
		for range 20 {
			callers.Go(func() { after(0, "t1") })
		}
		callers.Wait()
		after(44*time.Minute, "t1")
		after(2*time.Minute, "t1") // and renewed behind it
		after(time.Second, "t2")
		after(5*time.Hour, "t3")

		c.forget([]string{"t2"})
		after(time.Minute, "t3")
		c.forget([]string{"t3"})
		after(0, "t4")

		down.Store(true)
		after(50*time.Minute, "t4")
		after(time.Second/2, "t4")
		after(10*time.Minute, "down")
		after(0, "down")
		require.EqualValues(t, 6, fetches.Load())
		down.Store(false)
		after(pause, "t7")
	})
}
