package alert

import (
	"bytes"
	"encoding/json"
	"io"
	"mime"
	"net"
	"net/http"
	"net/http/httptest"
	"net/mail"
	"net/textproto"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/policy"
)

var awkward = Alert{
	Event: policy.RetriesPaused, API: "crm", Owner: "<@U1>", Time: time.Unix(1e9, 0).UTC(), URL: "http://127.0.0.1/apis/crm",
	Message: "Retries paused for <!channel> *R&D*\r\nBcc: other@example.com – target system unreachable.",
}

func received[T any](t *testing.T, kind policy.AlertType, a Alert) (path string, payload T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path = r.URL.Path; json.NewDecoder(r.Body).Decode(&payload) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer server.Close()
	require.NoError(t, send(t.Context(), policy.Alert{Type: kind, URL: server.URL}, a))
	return path, payload
}

func TestSlackGetsTitlesAsText(t *testing.T) {
	_, message := received[slackMessage](t, policy.Slack, awkward)
	require.Contains(t, message.Text, "&lt;!channel&gt; *R&amp;D*")
	require.Equal(t, "plain_text", message.Blocks[0].Text.Type)
	require.NotContains(t, message.Blocks[0].Text.Text, "<")
}

func TestAlertmanagerSeesGoodNewsEndTheAlert(t *testing.T) {
	path, fired := received[[]alertmanagerAlert](t, policy.Alertmanager, awkward)
	resumed := awkward
	resumed.Event = policy.RetriesResumed
	_, ended := received[[]alertmanagerAlert](t, policy.Alertmanager, resumed)
	require.Equal(t, "/api/v2/alerts", path)
	require.Equal(t, fired[0].Labels, ended[0].Labels)
	require.True(t, fired[0].EndsAt.After(time.Now()))
	require.True(t, ended[0].EndsAt.Before(time.Now()))
}

func TestRedirectIsAFailureAndErrorsHideTheURL(t *testing.T) {
	server := httptest.NewServer(http.RedirectHandler("/login", http.StatusFound))
	receiver := policy.Alert{Type: policy.Webhook, URL: server.URL + "/hush"}
	require.EqualError(t, send(t.Context(), receiver, awkward), "status 302")
	server.Close()
	err := send(t.Context(), receiver, awkward)
	require.Error(t, err)
	require.NotContains(t, err.Error(), "hush")
}

func TestMailKeepsTitlesOutOfItsHeaders(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	letters, logins := make(chan []byte, 1), make(chan string, 1)
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		smtp := textproto.NewConn(conn)
		defer smtp.Close()
		for reply := "220 ready"; smtp.PrintfLine("%s", reply) == nil; {
			line, err := smtp.ReadLine()
			switch reply = "250 ok"; {
			case err != nil:
				return
			case strings.HasPrefix(line, "EHLO"):
				reply = "250-hello\r\n250 AUTH PLAIN"
			case strings.HasPrefix(line, "AUTH"):
				logins <- line
				reply = "235 ok"
			case line == "QUIT":
				reply = "221 bye"
			case line == "DATA":
				_ = smtp.PrintfLine("354 go on")
				letter, _ := io.ReadAll(smtp.DotReader())
				letters <- letter
			}
		}
	}()
	receiver := policy.Alert{Type: policy.Email, URL: "smtp://u:p@" + listener.Addr().String(), From: "outrigger@example.com", To: []string{"ops@example.com"}}
	require.NoError(t, send(t.Context(), receiver, awkward))

	require.Equal(t, "AUTH PLAIN AHUAcA==", <-logins)
	letter, err := mail.ReadMessage(bytes.NewReader(<-letters))
	require.NoError(t, err)
	require.Empty(t, letter.Header.Get("Bcc"))
	subject, err := new(mime.WordDecoder).DecodeHeader(letter.Header.Get("Subject"))
	require.NoError(t, err)
	require.Equal(t, "[Outrigger] Retries paused for <!channel> *R&D* Bcc: other@example.com – target system unreachable.", subject)
}
