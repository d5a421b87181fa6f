package seal

import (
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const keyBytes = 32

var ringLine = regexp.MustCompile(`^v1:([A-Za-z0-9._-]{1,64}):(\S+)$`)

// Ring is the collector's master keys. The first seals; the rest only open.
type Ring struct {
	keys []Key
}

// NewRingLine returns a line of a key ring file with a fresh key.
func NewRingLine() string {
	secret := make([]byte, keyBytes)
	_, _ = rand.Read(secret) // never fails
	return "v1:" + strings.ToLower(rand.Text()[:8]) + ":" + base64.StdEncoding.EncodeToString(secret)
}

// ParseRing reads a key ring: one "v1:ID:BASE64" a line, with # for comments.
// Its errors never quote a key.
func ParseRing(text []byte) (*Ring, error) {
	ring := &Ring{}
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\ufeff"), "\n") {
		line, _, _ = strings.Cut(line, "#")
		if line = strings.TrimSpace(line); line == "" {
			continue
		}
		fields := ringLine.FindStringSubmatch(line)
		if fields == nil {
			return nil, fmt.Errorf("line %d: want v1:ID:BASE64", i+1)
		}
		secret, err := base64.StdEncoding.DecodeString(fields[2])
		if err != nil || len(secret) != keyBytes {
			return nil, fmt.Errorf("line %d: the key must be %d bytes in base64, as from `openssl rand -base64 %[2]d`", i+1, keyBytes)
		}
		if slices.ContainsFunc(ring.keys, func(k Key) bool { return k.ID == fields[1] }) {
			return nil, fmt.Errorf("line %d: the id %q is used twice", i+1, fields[1])
		}
		ring.keys = append(ring.keys, Key{ID: fields[1], Secret: secret})
	}
	if len(ring.keys) == 0 {
		return nil, errors.New("no keys; add a line of the form v1:ID:BASE64")
	}
	return ring, nil
}

// For derives a workload's keys. They reveal nothing of the ring or of another workload's.
func (r *Ring) For(workload string) Keys {
	keys := Keys{Workload: workload}
	for _, master := range r.keys {
		keys.Keys = append(keys.Keys, Key{ID: master.ID, Secret: derive(master.Secret, nil, "workload "+workload)})
	}
	return keys
}

func derive(secret, salt []byte, purpose string) []byte {
	key, err := hkdf.Key(sha256.New, secret, salt, "outrigger seal v1 "+purpose, keyBytes)
	if err != nil {
		panic(err) // only for a length that SHA-256 cannot give
	}
	return key
}
