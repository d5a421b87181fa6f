package redact

import (
	"bytes"
	"slices"
)

// Names are compared folded: in lower case, without punctuation.
var (
	secretNames = []string{
		"auth", "authentication", "bearer", "jwt", "otp", "pass", "pin", "pwd", "sig", "sid", "session",
		"cvc", "cvv", "cvv2", "ssn", "iban", "pan", "xauth", "codeverifier",
	}
	secretEndings = []string{
		"authorization", "cookie", "cookies", "password", "passwords", "passwd", "passphrase", "passcode",
		"passwordconfirmation", "secret", "secrets", "token", "credential", "credentials", "signature",
		"assertion", "sessionid", "apikey", "apikeys", "appkey", "applicationkey", "accesskey", "accountkey",
		"authkey", "encryptionkey", "customerkey", "functionskey", "licensekey", "masterkey", "privatekey",
		"secretkey", "signingkey", "subscriptionkey", "cardnumber", "securitycode", "accountnumber",
	}
	// In a body these are mostly harmless; in a URL they are API keys and OAuth codes.
	secretInQuery = []string{"key", "code"}
)

type listedName struct {
	name   string
	ending bool
}

// builtIn files the names under their last two letters, which rules out most others at once.
var builtIn = func() (table [32][32][]listedName) {
	for i, name := range slices.Concat(secretNames, secretEndings) {
		slot := &table[name[len(name)-2]&31][name[len(name)-1]&31]
		*slot = append(*slot, listedName{name, i >= len(secretNames)})
	}
	return table
}()

func appendFolded[T string | []byte](dst []byte, name T) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case 'A' <= c && c <= 'Z':
			dst = append(dst, c+'a'-'A')
		case isAlphanumeric(c) || c >= 0x80:
			dst = append(dst, c)
		}
	}
	return dst
}

func isAlphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

// isSecret judges a whole name, and the last part of one such as user[pin] or wsse:Nonce.
func (r *Redactor) isSecret(name []byte) bool {
	if r.isListed(name) {
		return true
	}
	for i := len(name) - 3; i >= 0; i-- {
		if c := name[i]; c == '.' || c == ':' || c == '[' {
			return r.isListed(name[i+1:]) || c == '[' && r.isSecret(name[:min(i, 256)])
		}
	}
	return false
}

func (r *Redactor) isListed(name []byte) bool {
	var scratch [64]byte
	folded := appendFolded(scratch[:0], name)
	for _, listed := range r.extra {
		if bytes.Equal(folded, listed) {
			return true
		}
	}
	n := len(folded)
	if n < 2 {
		return false
	}
	for _, listed := range builtIn[folded[n-2]&31][folded[n-1]&31] {
		if start := n - len(listed.name); (start == 0 || start > 0 && listed.ending) && string(folded[start:]) == listed.name {
			return true
		}
	}
	return false
}

// isPlainlyHarmless is a quick test for a name that is in one part and has no escapes.
func (r *Redactor) isPlainlyHarmless(name []byte) bool {
	n := len(name)
	return n >= 2 && isAlphanumeric(name[n-1]) && isAlphanumeric(name[n-2]) &&
		builtIn[name[n-2]&31][name[n-1]&31] == nil && r.extraEnds&(1<<(name[n-1]&31)) == 0
}

func isSecretInQuery(name []byte) bool {
	return slices.ContainsFunc(secretInQuery, func(listed string) bool { return bytes.EqualFold(name, []byte(listed)) })
}
