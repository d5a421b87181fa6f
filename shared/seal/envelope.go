// Package seal encrypts the exact request of a failed call, and the reply that
// a retry draws, so that they can be stored anywhere and opened only by their own workload.
//
// An envelope is
//
//	version (1) | length of key id (1) | key id | nonce (12) | AES-256-GCM ciphertext | tag (16)
//
// Its key is derived from the workload's key and the call id, so an envelope
// moved to another call or workload does not open, and no key meets GCM's limit
// on random nonces.
package seal

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"slices"

	"github.com/google/uuid"
)

const envelopeVersion = 1

var (
	// ErrUnknownKey means that the envelope names a key that is not in the ring.
	ErrUnknownKey = errors.New("sealed with a key that is not in the key ring")
	// ErrDamaged means that the envelope was altered, or belongs to another call or workload.
	ErrDamaged = errors.New("the sealed request is damaged or belongs to another call")
)

// Key is a named 32-byte secret.
type Key struct {
	ID     string
	Secret []byte
}

// Keys are one workload's keys. The first seals; any of them opens.
type Keys struct {
	Workload string
	Keys     []Key
}

// Seal returns the envelope of a call's request.
func (k Keys) Seal(id uuid.UUID, request *Request) ([]byte, error) {
	return k.seal(purposeRequest, id, request.encode())
}

// Open returns the request in an envelope.
func (k Keys) Open(id uuid.UUID, envelope []byte) (*Request, error) {
	plain, err := k.open(purposeRequest, id, envelope)
	if err != nil {
		return nil, err
	}
	return decodeRequest(plain)
}

// WellFormed reports whether there may be a key that opens the envelope.
func WellFormed(envelope []byte) bool {
	const nonceAndTag = 12 + 16
	return len(envelope) > 2 && envelope[0] == envelopeVersion && len(envelope) >= 2+int(envelope[1])+nonceAndTag
}

// purpose goes into an envelope's key, so that one kind cannot pass for another.
type purpose string

const (
	purposeRequest purpose = "call of "
	purposeReply   purpose = "reply to "
	purposeTicket  purpose = "ticket of "
	purposeSecret  purpose = "secret of "
)

func (k Keys) seal(use purpose, id uuid.UUID, plain []byte) ([]byte, error) {
	if len(k.Keys) == 0 {
		return nil, errors.New("no sealing key yet")
	}
	key := k.Keys[0]
	aead, err := k.cipher(key, use, id)
	if err != nil {
		return nil, err
	}
	header := append([]byte{envelopeVersion, byte(len(key.ID))}, key.ID...)
	return aead.Seal(slices.Clone(header), nil, plain, header), nil
}

func (k Keys) open(use purpose, id uuid.UUID, envelope []byte) ([]byte, error) {
	if len(envelope) < 2 || len(envelope) < 2+int(envelope[1]) {
		return nil, ErrDamaged
	}
	if envelope[0] != envelopeVersion {
		return nil, fmt.Errorf("%w: envelope version %d", ErrDamaged, envelope[0])
	}
	header := envelope[:2+int(envelope[1])]
	keyID := string(header[2:])
	i := slices.IndexFunc(k.Keys, func(key Key) bool { return key.ID == keyID })
	if i < 0 {
		return nil, fmt.Errorf("%w: %q", ErrUnknownKey, keyID)
	}
	aead, err := k.cipher(k.Keys[i], use, id)
	if err != nil {
		return nil, err
	}
	plain, err := aead.Open(nil, nil, envelope[len(header):], header)
	if err != nil {
		return nil, ErrDamaged
	}
	return plain, nil
}

func (k Keys) cipher(key Key, use purpose, id uuid.UUID) (cipher.AEAD, error) {
	block, err := aes.NewCipher(derive(key.Secret, id[:], string(use)+k.Workload))
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}
