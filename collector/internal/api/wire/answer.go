package wire

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

var silences = map[call.Cause]string{
	call.CauseDNS:        "the API's name did not resolve",
	call.CauseConnect:    "the API could not be reached",
	call.CauseTLS:        "the TLS handshake with the API failed",
	call.CauseTimeout:    "the API gave no answer in time",
	call.CauseReset:      "the connection broke before the API answered",
	call.CauseCutBody:    "the API's answer was cut short",
	call.CauseCallerLeft: "the application hung up before the API answered",
	call.CauseAgentLost:  "the agent was lost before it reported the API's answer",
}

// DescribeAnswer is a clause that says what the API made of an attempt. It is empty for one that Outrigger held back.
func DescribeAnswer(status int, cause call.Cause, errorText string) string {
	answer := silences[cause]
	if status != 0 {
		answer = strings.TrimSpace(fmt.Sprintf("the API answered %d %s", status, http.StatusText(status)))
	}
	if answer != "" && errorText != "" {
		answer += fmt.Sprintf(": %.200s", strings.TrimSuffix(errorText, "."))
	}
	return answer
}
