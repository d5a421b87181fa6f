// Package wire holds the types of the REST API. The server, the console and
// the CLI share them, so it imports no server or storage code.
//
// Users script against the JSON names: add to them, but never rename one.
package wire

import (
	"fmt"
	"net/http"
)

// Prefix is the path under which every route lives.
const Prefix = "/api/v1"

// Limits on the size of a page.
const (
	DefaultLimit = 100
	MaxLimit     = 1000
)

// List is one page of items.
type List[T any] struct {
	Items []T    `json:"items" nullable:"false"`
	Next  string `json:"next" doc:"The cursor of the next page; empty on the last."`
}

// Page asks for part of a list. Its zero value is the first DefaultLimit items.
type Page struct {
	Limit  int
	Cursor string
}

// Code names a refusal, for programs to tell them apart.
type Code string

const (
	CodeInvalid         Code = "invalid"           // 400, 405 or 413. The field "parameter" names what is wrong
	CodeUnauthenticated Code = "unauthenticated"   // 401. The token is missing, unknown, expired or revoked
	CodeForbidden       Code = "forbidden"         // 403. The role is too low, or is over other owners
	CodeNotFound        Code = "not_found"         // 404. No such call, API, token, bulk action, preview or route
	CodeConflict        Code = "conflict"          // 409. The token's name is taken, the bulk action has finished, or its preview is too old
	CodeUnsafe          Code = "unsafe_to_repeat"  // 409. The API may have applied the call; allow_duplicate permits one send
	CodeDuplicate       Code = "duplicate"         // 409. A twin is delivered or waiting; allow_duplicate sends this one as well
	CodeSuperseded      Code = "superseded"        // 409. A newer write has replaced the call's; allow_overwrite permits one send
	CodeDelivered       Code = "already_delivered" // 409. The call needs no retry
	CodeNotSealed       Code = "not_sealed"        // 409. The call has no copy to send, or no API that matches it
	CodeUnderWay        Code = "under_way"         // 409. A retry of the call is coming
	CodeUnavailable     Code = "unavailable"       // 503. ClickHouse is not answering or, for an override, Redis
	CodeInternal        Code = "internal"          // 500. The collector's log has the cause
)

// Problem is an RFC 9457 error body. Its Detail is fit to show to the user.
type Problem struct {
	Title     string `json:"title"`
	Status    int    `json:"status"`
	Detail    string `json:"detail"`
	Code      Code   `json:"code"`
	Parameter string `json:"parameter,omitempty" doc:"The parameter or field at fault."`
}

// NewProblem returns a refusal with the given HTTP status.
func NewProblem(status int, code Code, format string, args ...any) *Problem {
	return &Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
}

// Invalid refuses the value of one parameter.
func Invalid(parameter, format string, args ...any) *Problem {
	p := NewProblem(http.StatusBadRequest, CodeInvalid, "%s: %s", parameter, fmt.Sprintf(format, args...))
	p.Parameter = parameter
	return p
}

func (p *Problem) Error() string { return p.Detail }

// GetStatus gives the REST framework the status to answer with.
func (p *Problem) GetStatus() int { return p.Status }

// ContentType gives the REST framework the media type to answer with.
func (p *Problem) ContentType(string) string { return "application/problem+json" }
