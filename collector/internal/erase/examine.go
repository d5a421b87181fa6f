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
	joined
	unreadable
	present
)

var findingOf = [...]finding{needle.Absent: absent, needle.Joined: joined, needle.Whole: present}

func (s *Service) examine(ctx context.Context, c model.Content, sought *needle.Needle) (finding, error) {
	found := inTexts(sought, c.Texts...)
	switch {
	case found == present || len(c.Sealed) == 0:
		return found, nil
	case c.ErrandID != uuid.Nil:
		inReply, err := s.examineReply(ctx, c, sought)
		return max(found, inReply), err
	}
	request, err := s.Keyring.Open(c.ID, c.Sealed, c.Workload)
	if err != nil {
		return unreadable, nil //nolint:nilerr // it is counted, and the search goes on
	}
	return max(found, inTexts(sought, request.Origin+request.Target, request.Host), inHeader(request.Trailer, sought),
		examineMessage(request.Header, request.Body, sought)), nil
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
	found := max(inHeader(header, sought), findingOf[sought.Find(body)])
	if found == present || len(body) == 0 {
		return found
	}
	encodings := coding.Of(header)
	if len(encodings) == 0 && bytes.HasPrefix(body, gzipMagic) { // a compressed file
		encodings = []string{"gzip"}
	}
	for _, encoding := range slices.Backward(encodings) {
		var err error
		body, err = coding.Inflate(nil, body, encoding, maxInflated)
		if found = max(found, findingOf[sought.Find(body)]); err != nil || len(body) > maxInflated {
			return max(found, unreadable)
		}
	}
	return found
}

func inHeader(header http.Header, sought *needle.Needle) (found finding) {
	for _, values := range header {
		found = max(found, inTexts(sought, values...))
	}
	return found
}

func inTexts(sought *needle.Needle, texts ...string) (found finding) {
	for _, text := range texts {
		found = max(found, findingOf[sought.Find([]byte(text))])
	}
	return found
}
