package erase

import (
	"bytes"
	"context"
	"net/http"
	"slices"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/coding"
)

// maxInflated bounds the memory that one compressed body can take.
// Limit: a compressed body that an erasure searches, inflated.
const maxInflated = 32 << 20

var gzipMagic = []byte{0x1f, 0x8b}

// finding is what a search makes of some content. Of several, the highest holds.
type finding uint8

const (
	absent finding = iota
	unreadable
	present
)

func (s *Service) examine(ctx context.Context, c model.Content, sought *needle.Needle) (finding, error) {
	switch {
	case slices.ContainsFunc(c.Texts, sought.InString):
		return present, nil
	case len(c.Sealed) == 0:
		return absent, nil
	case c.ErrandID != uuid.Nil:
		return s.examineReply(ctx, c, sought)
	}
	request, err := s.Keyring.Open(c.ID, c.Sealed, c.Workload)
	switch {
	case err != nil:
		return unreadable, nil //nolint:nilerr // it is counted, and the search goes on
	case sought.InString(request.Origin+request.Target) || sought.InString(request.Host) || inHeader(request.Trailer, sought):
		return present, nil
	}
	return examineMessage(request.Header, request.Body, sought), nil
}

// examineReply opens a reply with the keys of whoever sent the retry, which under retry.via is another workload.
func (s *Service) examineReply(ctx context.Context, c model.Content, sought *needle.Needle) (finding, error) {
	ring := s.Keyring.Current()
	if reply, err := ring.For(c.Workload).OpenReply(c.ID, c.Sealed); err == nil {
		return examineMessage(reply.Header, reply.Body, sought), nil
	}
	known, err := s.Ledger.Facts(ctx, []uuid.UUID{c.ID})
	for _, fact := range known[c.Key] {
		if claim, ok := fact.(model.Claim); ok && claim.ClaimID == c.ErrandID {
			if reply, err := ring.For(claim.Sender).OpenReply(c.ID, c.Sealed); err == nil {
				return examineMessage(reply.Header, reply.Body, sought), nil
			}
		}
	}
	return unreadable, err
}

func examineMessage(header http.Header, body []byte, sought *needle.Needle) finding {
	if inHeader(header, sought) || sought.In(body) {
		return present
	}
	if len(body) == 0 {
		return absent
	}
	encodings := coding.Of(header)
	if len(encodings) == 0 && bytes.HasPrefix(body, gzipMagic) { // a compressed file
		encodings = []string{"gzip"}
	}
	for _, encoding := range slices.Backward(encodings) {
		var err error
		switch body, err = coding.Inflate(nil, body, encoding, maxInflated); {
		case sought.In(body):
			return present
		case err != nil || len(body) > maxInflated:
			return unreadable
		}
	}
	return absent
}

func inHeader(header http.Header, sought *needle.Needle) bool {
	for _, values := range header {
		if slices.ContainsFunc(values, sought.InString) {
			return true
		}
	}
	return false
}
