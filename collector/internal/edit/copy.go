package edit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/edit/document"
	"github.com/outrigger-io/outrigger/collector/internal/edit/sandbox"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/coding"
	"github.com/outrigger-io/outrigger/shared/identity"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
	"github.com/outrigger-io/outrigger/shared/seal"
)

// Limit: a body that jq can fix.
const maxBody = 4 << 20

var (
	errNoBody     = errors.New("it has no body")
	errUnrecorded = errors.New("its body was not recorded, because of record.bodies or because it is not text")
	errTruncated  = errors.New("only the start of its body was recorded, because it is longer than record.max_body")
	errTooLarge   = fmt.Errorf("its body is longer than %d MiB", maxBody>>20)
	errUnsealable = errors.New("its sealed copy does not open; put its key back in the key ring")
	errOverMax    = errors.New("the program gives a body that is longer than retry.max_body")
)

// ofOldBody is the headers that are untrue of any other body. The copy is not compressed.
var ofOldBody = []string{"Content-Encoding", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest"}

// source is a call, opened.
type source struct {
	draft    *Draft
	api      *policy.API
	row      model.Row
	request  *seal.Request
	document *document.Document
}

func (s Service) open(d *Draft, row model.Row, api *policy.API) (*source, error) {
	request, err := s.Keyring.Open(row.ID, row.Sealed, row.Workload)
	switch {
	case err != nil:
		return nil, errUnsealable
	case len(request.Body) == 0:
		return nil, errNoBody
	case row.Request.Truncated:
		return nil, errTruncated
	case len(row.Request.Body) == 0:
		return nil, errUnrecorded
	}
	body := request.Body
	for _, encoding := range slices.Backward(coding.Of(request.Header)) {
		if body, err = coding.Inflate(nil, body, encoding, maxBody); err != nil {
			return nil, document.ErrFormat
		}
	}
	if len(body) > maxBody {
		return nil, errTooLarge
	}
	opened, err := document.New(body, row.Request.Body, request.Header.Get("Content-Type"))
	return &source{d, api, row, request, opened}, err
}

// makeCopy gives the source's draft its body, its changes, and the record of its child.
func (s Service) makeCopy(from *source, result sandbox.Result, id uuid.UUID) error {
	if result.Fault != "" {
		return result.Fault
	}
	api, request, d := from.api, from.request, from.draft
	edited, err := from.document.Finish(result.Output, func(text []byte) []byte { return withoutSecrets(text, api) })
	if err != nil {
		return err
	}
	if int64(len(edited.Exact)) > api.Retry.MaxBody {
		return errOverMax
	}
	changed := renewHeader(request.Header, api, id, len(edited.Exact))
	request.API, request.Body, request.Trailer = api.Name, edited.Exact, nil
	request.Original = cmp.Or(request.Original, d.Parent.ID)
	request.Secrets = slices.Compact(slices.Sorted(slices.Values(append(request.Secrets, edited.Secrets...))))

	row := from.row
	row.Kind, row.ID, row.ParentID, row.API, row.Owner, row.Start = call.KindLive, id, d.Parent.ID, api.Name, api.Owner, call.CreatedAt(id)
	row.Place = d.call.Original.Place
	row.Evidence = model.Presumed // no application made it, so it is not counted as traffic
	row.Outcome, row.Cause, row.Reason, row.Promised = call.NotSent, call.CauseEdited, call.ReasonCopyUnsent, d.call.Automatic()
	row.Keyed = request.Header.Get(api.Retry.Idempotency.Header) != ""
	kept := min(len(edited.Recorded), max(int(api.Record.MaxBody), len(row.Request.Body)))
	row.Request.Headers, row.Request.Size = withLines(row.Request.Headers, changed), int64(len(edited.Exact))
	row.Request.Body, row.Request.Truncated = edited.Recorded[:kept], kept < len(edited.Recorded)
	// It can supersede and be superseded, but is nobody's twin.
	if plain, err := request.HTTP(); err == nil && s.Keyring.IdentityKey() != nil {
		of := identity.Keyer{Key: s.Keyring.IdentityKey()}.Of(api, plain, edited.Exact)
		row.Identity = call.Identity{Resource: of.Resource, Fields: of.Fields}
	}
	row.Sealed, err = s.Keyring.Current().For(row.Workload).Seal(id, request)
	d.Body, d.Changes, d.row = edited.Recorded, edited.Changes, row
	return err
}

// withoutSecrets cleans JSON as an agent would. It is given no secret but those that the operator has typed.
func withoutSecrets(text []byte, api *policy.API) []byte {
	var r redact.Redactor
	r.Reset(api.Record.Redact, api.Retry.RefreshHeaders)
	r.Keep(api.Record.Keep)
	named, _ := r.Body(nil, text, http.Header{"Content-Type": {"application/json"}}, len(text)+1)
	return r.Values(named, false)
}

// renewHeader fits a header to the copy, and returns what it has changed. A name with no value was removed.
func renewHeader(header http.Header, api *policy.API, id uuid.UUID, length int) (changed http.Header) {
	changed = http.Header{}
	for name := range header {
		switch {
		case identity.NamesOperation(api, name):
			changed.Set(name, id.String())
		case name == "Content-Length":
			changed.Set(name, strconv.Itoa(length))
		case slices.Contains(ofOldBody, name):
			changed[name] = nil
		}
	}
	if key := api.Retry.Idempotency; key.Add {
		changed.Set(key.Header, id.String())
	}
	for name, values := range changed {
		if header[name] = values; values == nil {
			delete(header, name)
		}
	}
	return changed
}

// withLines makes the same changes to a recorded header.
func withLines(recorded []byte, changed http.Header) []byte {
	var lines []string
	for line := range bytes.Lines(recorded) {
		name, _, _ := bytes.Cut(line, []byte(":"))
		if _, replaced := changed[string(name)]; !replaced {
			lines = append(lines, string(line))
		}
	}
	for name, values := range changed {
		for _, value := range values {
			lines = append(lines, name+": "+value+"\n")
		}
	}
	slices.Sort(lines)
	return []byte(strings.Join(lines, ""))
}
