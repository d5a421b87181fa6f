package inject

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// What the injector does to pods is tested in e2e/kube, where a real API server
// applies and validates the patch. These are the requests that one never sends.
func TestOddRequests(t *testing.T) {
	hook := &webhook{template: &template{}, namespace: "outrigger"}
	review := func(fields string) string { return `{"request": {"uid": "1", ` + fields + `}}` }
	for body, status := range map[string]int{
		"": http.StatusBadRequest, "{}": http.StatusBadRequest,
		review(`"name": "` + strings.Repeat("a", maxReview) + `"`):                                       http.StatusBadRequest,
		review(`"kind": {"kind": "Secret"}, "operation": "CREATE", "object": {}`):                        http.StatusOK,
		review(`"kind": {"kind": "Pod"}, "operation": "UPDATE", "object": {}`):                           http.StatusOK,
		review(`"kind": {"kind": "Pod"}, "operation": "CREATE", "object": {"spec": 1}`):                  http.StatusOK,
		review(`"kind": {"kind": "Pod"}, "operation": "CREATE", "object": {}, "namespace": "outrigger"`): http.StatusOK,
	} {
		w := httptest.NewRecorder()
		hook.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/inject", strings.NewReader(body)))
		require.Equal(t, status, w.Code, "%.100s", body)
		if status == http.StatusOK {
			require.Contains(t, w.Body.String(), `"uid":"1","allowed":true`)
			require.NotContains(t, w.Body.String(), "patch")
		}
	}
}

func TestBadDefinitionsStopTheInjector(t *testing.T) {
	for text, want := range map[string]string{
		`{"version": 2}`:                                "version 2",
		`{"version": 1, "agnet": 1}`:                    "agnet",
		`{"version": 1}`:                                "proxy",
		`{"version": 1, "proxy": "http://127.0.0.1:1"}`: "runAsUser",
	} {
		path := filepath.Join(t.TempDir(), "sidecar.json")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := loadTemplate(path)
		require.ErrorContains(t, err, want)
	}
}
