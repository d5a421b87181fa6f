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

// builtIn holds the names and endings by their last two letters, which rules out most names at once.
var builtIn = func() (table [32][32]uint8) {
	for _, name := range slices.Concat(secretNames, secretEndings) {
		table[name[len(name)-2]&31][name[len(name)-1]&31] = 1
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
	is := func(listed string) bool { return string(folded) == listed }
	if slices.ContainsFunc(r.extra, func(listed []byte) bool { return bytes.Equal(folded, listed) }) {
		return true
	}
	n := len(folded)
	if n < 2 || builtIn[folded[n-2]&31][folded[n-1]&31] == 0 {
		return false
	}
	return slices.ContainsFunc(secretNames, is) || slices.ContainsFunc(secretEndings, func(ending string) bool {
		return n >= len(ending) && string(folded[n-len(ending):]) == ending
	})
}

func isSecretInQuery(name []byte) bool {
	return slices.ContainsFunc(secretInQuery, func(listed string) bool { return bytes.EqualFold(name, []byte(listed)) })
}
