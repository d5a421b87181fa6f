package kube

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	authv1 "k8s.io/api/authentication/v1"
)

// e2e/kube uses a real API server. This one can be counted, and made to fail.
func TestVerdictsAreCachedBrieflyAndFailuresNever(t *testing.T) {
	var reviews atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reviews.Add(1)
		var review authv1.TokenReview
		if r.Header.Get("Authorization") != "Bearer rotated" || json.NewDecoder(r.Body).Decode(&review) != nil {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		review.Status = authv1.TokenReviewStatus{
			Authenticated: review.Spec.Token == "a.good.token",
			User:          authv1.UserInfo{Username: "system:serviceaccount:shop:orders"},
			Audiences:     review.Spec.Audiences,
		}
		_ = json.NewEncoder(w).Encode(review)
	}))
	defer server.Close()
	o := Options{KubernetesURL: server.URL, KubernetesCA: filepath.Join(t.TempDir(), "ca"), KubernetesTokenFile: filepath.Join(t.TempDir(), "token")}
	require.NoError(t, os.WriteFile(o.KubernetesCA, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	require.NoError(t, os.WriteFile(o.KubernetesTokenFile, []byte("expired"), 0o600))
	r, err := NewReviewer(o)
	require.NoError(t, err)
	now := time.Now()
	r.now = func() time.Time { return now }

	_, err = r.Workload(t.Context(), "a.good.token")
	require.ErrorContains(t, err, "permission")
	require.NotErrorIs(t, err, ErrRejected)

	require.NoError(t, os.WriteFile(o.KubernetesTokenFile, []byte("rotated\n"), 0o600))
	for _, step := range []struct {
		later   time.Duration
		reviews int32
	}{{0, 2}, {time.Second, 0}, {rejectedFor, 1}, {acceptedFor, 2}} {
		now = now.Add(step.later)
		reviews.Store(0)
		workload, err := r.Workload(t.Context(), "a.good.token")
		require.NoError(t, err)
		require.Equal(t, "shop/orders", workload)
		for _, token := range []string{"a.bad.token", "not-a-jwt", ""} {
			_, err = r.Workload(t.Context(), token)
			require.ErrorIs(t, err, ErrRejected)
		}
		require.Equal(t, step.reviews, reviews.Load(), "after %s", step.later)
	}
}

func TestOnlyServiceAccountsOfOurAudienceAreWorkloads(t *testing.T) {
	for user, audiences := range map[string][]string{
		"system:serviceaccount:shop:a": nil,
		"system:serviceaccount:shop:b": {"other"},
		"system:serviceaccount:shop":   {Audience},
		"shop:orders":                  {Audience},
	} {
		require.Empty(t, workloadOf(authv1.TokenReviewStatus{Authenticated: true, User: authv1.UserInfo{Username: user}, Audiences: audiences}), user)
	}
}

func TestTheAPIServerIsNeverGuessed(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("KUBERNETES_SERVICE_PORT", "6443")
	_, err := Options{}.server()
	require.ErrorContains(t, err, "--kubernetes-url")
	_, err = Options{KubernetesURL: "http://127.0.0.1:1"}.server()
	require.ErrorContains(t, err, "https")

	t.Setenv("KUBERNETES_SERVICE_HOST", "::1")
	server, err := Options{}.server()
	require.NoError(t, err)
	require.Equal(t, "https://[::1]:6443", server.String())
}
