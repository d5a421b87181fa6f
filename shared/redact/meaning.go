package redact

import (
	"bytes"
	"slices"
)

// maxGuardedValue is how much of a value is read to decide whether it is secret.
const maxGuardedValue = 256

// meaning is what a name says about its value. Many names say too little alone,
// and leave it to how the value looks.
type meaning uint16

const (
	always           meaning = 1 << iota // the policy names it
	secret                               // unless it is empty, a boolean or null
	unlessTwilioID                       // sid is a session elsewhere
	ifScalar                             // secret_prod, but not an object under such a name
	ifRandom                             // a key may be an API's or a map's
	ifDigits                             // an account's number, and not its id
	ifCode                               // three or four digits
	ifBesideCard                         // in a body with a card number, a key or hash is the merchant's
	ifCodeBesideCard                     // ifCode, in such a body or in a card
	ifInGrant                            // an OAuth code
	numberOfCard                         // ifDigits, in a card

	holdsCard // its object or element is a card
	label     // its value names another
	labelled  // its value is named by another

	harmless  meaning = 0
	anySecret         = holdsCard - 1
)

// hidesWhole reports whether an object, array or element goes with all that is in it.
func (m meaning) hidesWhole() bool { return m&(always|secret) != 0 }

func (m meaning) inCard() meaning {
	if m&numberOfCard != 0 {
		m |= ifDigits
	}
	if m&ifCodeBesideCard != 0 {
		m |= ifCode
	}
	return m
}

// hides decides on a single value.
func (r *Redactor) hides(m meaning, value []byte) bool {
	if m&anySecret == 0 {
		return false
	}
	value = bytes.TrimSpace(value)
	if m&always != 0 || saysNothing(value) {
		return m&always != 0 && len(value) > 0
	}
	isCode := (len(value) == 3 || len(value) == 4) && all(value, digit)
	return m&(secret|ifScalar) != 0 ||
		m&unlessTwilioID != 0 && !isTwilioID(value) ||
		m&ifRandom != 0 && looksRandom(value) ||
		m&ifDigits != 0 && len(value) > 4 && all(value, inNumber) ||
		m&ifCode != 0 && isCode ||
		m&ifInGrant != 0 && len(value) >= minField && slices.ContainsFunc(value, isDigit) && r.body.isGrant() ||
		m&ifCodeBesideCard != 0 && isCode && r.body.hasCard() ||
		m&ifBesideCard != 0 && slices.ContainsFunc(value, isDigit) && r.body.hasCard()
}

// labelMeaning is what the name in a name/value pair says about the value.
func (r *Redactor) labelMeaning(name []byte) meaning {
	if len(name) > maxCachedName {
		return harmless
	}
	return r.meaningOf(name) & anySecret
}

func saysNothing(value []byte) bool {
	switch string(value) {
	case "", "true", "false", "null", "True", "False", "None", "TRUE", "FALSE", "NULL", "none", "undefined":
		return true
	}
	return false
}

// isTwilioID knows the ids of Twilio's messages, calls and accounts: two capitals and 32 hex digits.
func isTwilioID(value []byte) bool {
	return len(value) == 34 && isUpper(value[0]) && isUpper(value[1]) && all(value[2:], hexDigit)
}

// looksRandom tells a generated key from a word, a path, a file's name and a UUID.
func looksRandom(value []byte) bool {
	const minLength, minChanges = 16, 4
	if value = unescape(value, allEscapes); len(value) < minLength || isUUID(value) {
		return false
	}
	changes := 0 // between letters and digits, and into a run of capitals
	for i, c := range value {
		if classes[c]&(inToken|inBase64) == 0 && c != '=' {
			return false
		}
		if i > 1 && isAlphanumeric(c) && isAlphanumeric(value[i-1]) &&
			(isDigit(c) != isDigit(value[i-1]) || isUpper(c) && isUpper(value[i-1]) && isLower(value[i-2])) {
			changes++
		}
	}
	isPath := bytes.IndexByte(value, '/') >= 0 && !slices.ContainsFunc(value, isUpper)
	return changes >= minChanges && !isPath
}

func isUUID(value []byte) bool {
	return len(value) == 36 && value[8] == '-' && value[13] == '-' && value[18] == '-' && value[23] == '-'
}
