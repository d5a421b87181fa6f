package identity

import (
	"cmp"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	// SelectedBody is how much of a body a json: selector sees.
	// Limit: how much of a body a json: selector sees.
	SelectedBody = 64 << 10

	// Limit: bytes in a partition's name, past which it is named by a hash.
	longestLabel = 128
	hashedLabel  = "h:"
)

// Subject is a request as the application sent it, for selectors to read.
type Subject struct {
	API     *policy.API
	Request *http.Request
	Body    []byte // its start, without any Content-Encoding
}

// Partition names the request's account. The name is the selected values, or a
// short keyed hash of them if one is a secret or they are not fit to show.
func (k Keyer) Partition(s Subject, isSecret func(api *policy.API, by policy.Selector, value string) bool) call.Partition {
	var room [4]string
	values, shown := room[:0], true
	for _, by := range s.API.PartitionBy {
		value := s.value(by)
		values = append(values, value)
		shown = shown && (value == "" || by != policy.Selector(policy.FromCredential) && fitToShow(value) && !isSecret(s.API, by, value))
	}
	label := strings.TrimRight(strings.Join(values, ","), ",")
	if shown && len(label) <= longestLabel {
		return call.Partition(strings.Clone(label))
	}
	hash := digest(k.Key, append(values, "partition")...)
	return call.Partition(hashedLabel + hex.EncodeToString(hash[:8]))
}

// NamesAccount reports whether the request has every part of partition_by.
func (s Subject) NamesAccount() bool {
	return !slices.ContainsFunc(s.API.PartitionBy, func(by policy.Selector) bool { return s.value(by) == "" })
}

// accountBeyondURL is what partition_by selects from the header and the body, or "".
// A body that selectors cannot read stands for its own account.
func (s Subject) accountBeyondURL(whole bool) string {
	var account strings.Builder
	for _, by := range s.API.PartitionBy {
		switch source, _ := by.Parts(); {
		case source == policy.FromJSON && s.Request.Header["Content-Encoding"] != nil:
			if whole {
				account.Write(s.Body)
			}
		case source == policy.FromJSON || source == policy.FromHeader:
			if value := s.value(by); value != "" {
				account.WriteString(string(by) + "=" + value + "\n")
			}
		}
	}
	return account.String()
}

// fitToShow leaves out what could be taken for another partition's name.
func fitToShow(value string) bool {
	return !strings.HasPrefix(value, hashedLabel) && strings.TrimSpace(value) == value &&
		!strings.ContainsFunc(value, func(c rune) bool { return c == ',' || c == unicode.ReplacementChar || !unicode.IsPrint(c) })
}

// OrderKey is zero if the API keeps no order, or the request lacks a selected part.
func (k Keyer) OrderKey(s Subject, partition call.Partition) call.Hash {
	if len(s.API.Retry.OrderBy) == 0 {
		return call.Hash{}
	}
	parts := []string{"order", s.API.Name, string(partition)}
	for _, by := range s.API.Retry.OrderBy {
		parts = append(parts, s.value(by))
	}
	if slices.Contains(parts[3:], "") {
		return call.Hash{}
	}
	return digest(k.Key, parts...)
}

// value is empty if the request lacks the part.
func (s Subject) value(by policy.Selector) string {
	u := s.Request.URL
	switch source, argument := by.Parts(); source {
	case policy.FromHost:
		return canonicalHost(u.Scheme, u.Host)
	case policy.FromURL:
		return strings.TrimSuffix(u.Scheme+"://"+canonicalHost(u.Scheme, u.Host)+cmp.Or(u.EscapedPath(), "/")+"?"+canonicalQuery(u.RawQuery), "?")
	case policy.FromCredential:
		return s.credential()
	case policy.FromHeader:
		return lasting(argument, strings.Join(s.Request.Header[argument], "; "))
	case policy.FromQuery:
		return u.Query().Get(argument)
	case policy.FromPath:
		n, _ := strconv.Atoi(argument) // the policy has checked it
		for segment := range strings.FieldsFuncSeq(u.Path, func(c rune) bool { return c == '/' }) {
			if n--; n == 0 {
				return segment
			}
		}
	case policy.FromJSON:
		// A value that runs to the end of what is seen may have been cut.
		if found := gjson.GetBytes(s.Body, argument); found.Index+len(found.Raw) < len(s.Body) {
			return found.String()
		}
	}
	return ""
}

// credential is what says who is calling: the headers that do, or else the query's, or else the cookies.
func (s Subject) credential() string {
	var room [4]string
	parts := room[:0]
	for name, values := range s.Request.Header {
		if name != "Cookie" && len(values) > 0 && values[0] != "" && roleOf(name) == roleCredential &&
			!strings.EqualFold(name, s.API.Retry.Idempotency.Header) && !slices.Contains(s.API.Retry.RefreshHeaders, name) {
			parts = append(parts, name+":"+lasting(name, values[0]))
		}
	}
	if len(parts) > 0 {
		return inOrder(parts)
	}
	for parameter := range strings.SplitSeq(canonicalQuery(s.Request.URL.RawQuery), "&") {
		if name := nameOf(parameter); credentialField.MatchString(name) || strings.HasSuffix(strings.ToLower(name), "-credential") {
			parts = append(parts, parameter)
		}
	}
	return cmp.Or(inOrder(parts), lasting("Cookie", strings.Join(s.Request.Header["Cookie"], "; ")))
}
