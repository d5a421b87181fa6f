package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/plugins/sdk"
	"github.com/outrigger-io/outrigger/plugins/sdk/sdktest"
)

func step(t *testing.T, program string) *sdktest.Step {
	return sdktest.New(t, &jq{}, fmt.Sprintf(`{"program": %q}`, program))
}

func post(body string) *http.Request {
	return httptest.NewRequest(http.MethodPost, "https://api.test/leads", strings.NewReader(body))
}

func TestReshapes(t *testing.T) {
	for _, c := range [][3]string{
		{"del(.b)", `{"a": 123456789012345678901234567890, "b": 1, "c": 19.90, "d": "<é>"}`, `{"a":123456789012345678901234567890,"c":19.90,"d":"<é>"}`},
		{".id + 1", `{"id": 9007199254740993}`, `9007199254740994`},
		{"[$method, $path, $attempt, $api, env]", `{}`, `["POST","/leads",0,"test",{}]`},
		{".a", ``, ``},
	} {
		got, err := step(t, c[0]).Request(post(c[1]))
		require.NoError(t, err)
		require.Equal(t, c[2], got.Body)
	}
}

func TestErrorsDoNotQuoteTheBody(t *testing.T) {
	const body = `{"card": "4242x", "n": 4242}`
	for _, c := range [][3]string{
		{".card[]", body, "cannot iterate over: string"},
		{".card | tonumber", body, "the program failed"},
		{".card | fromjson", body, "the program failed"},
		{".n + .card", body, "cannot add"},
		{"error(.)", body, "refused"},
		{`error("no cards")`, body, "refused: no cards"},
		{"empty", body, "no result"},
		{".[]", body, "several results"},
		{".", "card=4242", "not JSON"},
		{".", "\"4242\xff\"", "not JSON"},
		{".", body + body, "more than one"},
	} {
		_, err := step(t, c[0]).Request(post(c[1]))
		require.ErrorContains(t, err, c[2])
		require.NotContains(t, err.Error(), "4242")
	}
}

func TestEndlessProgramMeetsItsDeadline(t *testing.T) {
	s := step(t, "last(repeat(.))")
	s.TimeoutMs = 10
	_, err := s.Request(post("1"))
	require.ErrorContains(t, err, "deadline")
}

func TestOnlySuccessfulRepliesAreReshaped(t *testing.T) {
	for status, want := range map[int]string{200: "[7,200]", 500: `{"data": 7}`} {
		got, err := step(t, "[.data, $status]").Response(post(""), sdk.Response{Status: status, Body: []byte(`{"data": 7}`)})
		require.NoError(t, err)
		require.Equal(t, want, got.Body)
	}
}

func TestBadPrograms(t *testing.T) {
	for _, config := range []string{``, `{"program": ".a |"}`, `{"program": "nosuch"}`} {
		require.ErrorContains(t, sdktest.Check(&jq{}, config), "program: ")
	}
}
