// Package identity works out what a write is: which resource it sets, and which
// operation it belongs to. It reads the request as the application sent it,
// before redaction, transforms or an added idempotency key.
package identity

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"mime"
	"net/http"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
)

// Keyer makes hashes with the fleet's identity key. They are compared only within a workload.
type Keyer struct {
	Key []byte
}

// Write is a request whose head has been read.
type Write struct {
	call.Identity
	// Address covers the URL and the account. Twins, and writes to one resource, share it.
	Address call.Hash

	api     *policy.API
	request *http.Request
	traits  traits
	keyed   call.Hash // Operation, as far as the head tells it
}

// Of identifies a request whose whole body is at hand.
func (k Keyer) Of(api *policy.API, request *http.Request, body []byte) call.Identity {
	w := k.Head(api, request)
	w.SetBody(body, true)
	return w.Identity
}

// Head reads all but the body. Only Address, Operation and Repeat are set until SetBody.
func (k Keyer) Head(api *policy.API, request *http.Request) Write {
	w := Write{api: api, request: request, traits: readHeader(api, request.Header)}
	u := request.URL
	host := canonicalHost(u.Scheme, u.Host)
	w.Address = digest(k.Key, u.Scheme, host, cmp.Or(canonicalHost(u.Scheme, request.Host), host),
		cmp.Or(u.RawPath, u.EscapedPath(), "/"), canonicalQuery(u.RawQuery), w.traits.account)
	w.Repeat = w.traits.repeat
	if id := cmp.Or(w.traits.key, w.traits.invocation); id != "" && api.Retry.Collapsing() != policy.CollapseNone {
		w.Operation = digest(w.Address[:], "operation", request.Method, w.traits.unknown, id)
		w.keyed = w.Operation
	}
	return w
}

// SetBody completes the identity. whole is false if body is only the start.
func (w *Write) SetBody(body []byte, whole bool) {
	w.setBody(body, whole)
	// Two accounts may differ in nothing else: they can share a token, and one in refresh_headers is left out.
	subject := Subject{API: w.api, Request: w.request, Body: body[:min(len(body), SelectedBody)]}
	if account := subject.accountBeyondURL(whole); account != "" {
		for _, hash := range []*call.Hash{&w.Operation, &w.Content, &w.Resource} {
			if !hash.IsZero() {
				*hash = digest(hash[:], "account", account)
			}
		}
	}
}

func (w *Write) setBody(body []byte, whole bool) {
	w.Operation, w.Content, w.Resource = w.keyed, call.Hash{}, call.Hash{}
	if whole && w.traits.key == "" && w.api.Retry.Collapsing() != policy.CollapseNone {
		w.Content = w.content(body)
	}
	method, header := w.request.Method, w.request.Header
	if !call.Overwrites(method) {
		return
	}
	if method == http.MethodDelete && len(body) > 0 { // which says what is to go
		w.Resource = w.content(body)
		return
	}
	var document document
	if whole && header["Content-Encoding"] == nil {
		document = parse(header.Get("Content-Type"), body)
	}
	// Beside a credential, an unknown header is more likely part of the value than of the account.
	account := w.traits.unknown
	if w.traits.hasCredential {
		account = ""
	}
	w.Resource = digest(w.Address[:], "resource", account, document.subject(w.request.URL.Path, w.traits.hasCredential))
	partialPut := method == http.MethodPut && w.api.Retry.PartialPut
	if method == http.MethodPatch || partialPut {
		w.Fields = document.fields(w.Address)
	}
	if partialPut && len(w.Fields) == 0 { // it then replaces only its like
		content := w.content(body)
		w.Fields = []uint64{binary.BigEndian.Uint64(content[:])}
	}
}

func (w *Write) content(body []byte) call.Hash {
	hash := sha256.New()
	head := digest(w.Address[:], "content", w.request.Method, w.traits.unknown)
	hash.Write(head[:])
	// A client draws a new boundary each time that it builds the same form.
	if kind := w.request.Header.Get("Content-Type"); strings.HasPrefix(kind, "multipart/") {
		if _, parameters, _ := mime.ParseMediaType(kind); parameters["boundary"] != "" {
			body = bytes.ReplaceAll(body, []byte("--"+parameters["boundary"]), []byte("--"))
		}
	}
	hash.Write(body)
	var sum [sha256.Size]byte
	return call.Hash(hash.Sum(sum[:0]))
}

// digest is keyed by its prefix, which is sound for a hash that is cut to half its length.
func digest(key []byte, parts ...string) call.Hash {
	var room [512]byte
	text := append(room[:0], key...)
	for _, part := range parts {
		text = append(binary.AppendUvarint(text, uint64(len(part))), part...)
	}
	sum := sha256.Sum256(text)
	return call.Hash(sum[:])
}
