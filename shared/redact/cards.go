package redact

import (
	"bytes"
	"slices"
)

const (
	minCardDigits = 12
	maxCardDigits = 19
	issuerDigits  = 6 // these name a bank, and are no secret
)

// issuers gives the lengths that each range of the first four digits is issued in. The first range that fits counts.
var issuers = []struct {
	from, to int
	lengths  []int
}{
	{2200, 2204, []int{16, 17, 18, 19}}, // Mir
	{2221, 2720, []int{16}},             // Mastercard
	{3400, 3499, []int{15}},             // American Express
	{3700, 3799, []int{15}},
	{3528, 3589, []int{16, 17, 18, 19}}, // JCB
	{3000, 3099, []int{14, 16}},         // Diners Club
	{3600, 3999, []int{14, 16, 19}},     // Diners Club, Hipercard
	{4000, 4999, []int{13, 16, 19}},     // Visa
	{5100, 5599, []int{16}},             // Mastercard
	{5018, 5020, maestro}, {5038, 5038, maestro}, {5893, 5893, maestro}, {6304, 6304, maestro}, {6759, 6763, maestro},
	{6200, 6299, []int{16, 17, 18, 19}}, // UnionPay
	{5000, 6999, []int{16, 19}},         // Discover, Elo, RuPay, Verve and others
	{8100, 8299, []int{16}},             // UnionPay, RuPay
	{9792, 9792, []int{16}},             // Troy
}

var maestro = []int{12, 13, 14, 15, 16, 17, 18, 19}

// idWords end the names whose numbers are ids.
var idWords = set("id ids gid barcode ean gtin upc sku imei phone timestamp time ts at")

func lengthsOf(digits []byte) []int {
	prefix := 0
	for _, c := range digits[:4] {
		prefix = prefix*10 + int(c-'0')
	}
	for _, issuer := range issuers {
		if issuer.from <= prefix && prefix <= issuer.to {
			return issuer.lengths
		}
	}
	return nil
}

func isCardNumber(digits []byte) bool {
	if len(digits) < minCardDigits || !slices.Contains(lengthsOf(digits), len(digits)) {
		return false
	}
	sum := 0 // Luhn's check
	for i, c := range digits {
		d := int(c - '0')
		if (len(digits)-i)%2 == 0 {
			d = d*2%10 + d/5
		}
		sum += d
	}
	return sum%10 == 0
}

// cards marks card numbers, with the rest of a magnetic stripe's track.
func (m *marks) cards() {
	for at, end := nextRun(m.text, 0, inNumber, minCardDigits); at < end; at, end = nextRun(m.text, end, inNumber, minCardDigits) {
		for ; at < end; at++ {
			if !isDigit(m.text[at]) {
				continue
			}
			if to := cardEnd(m.text, at); to > at {
				m.hide(at, to)
			}
			at = skip(m.text, at, digit)
		}
	}
}

// cardEnd returns the end of the card number whose first digit is at from, or from.
func cardEnd(text []byte, from int) int {
	var scratch [maxCardDigits]byte
	end := skip(text, from, digit)
	if end-from >= minCardDigits {
		if !isCardNumber(text[from:end]) {
			return from
		}
		if track := trackEnd(text, end); track > end {
			return track
		}
		if !standsAlone(text, from, end) || (end-from < 14 || end-from > 16) && isPlaceOfID(text, from) {
			return from
		}
		return end
	}
	// In groups, the first has four digits, and one separator parts them all.
	separator, longest := byteAt(text, end), from
	if end-from != 4 || classes[separator]&inNumber == 0 {
		return from
	}
	for digits := append(scratch[:0], text[from:end]...); spaced(byteAt(text, end)) == spaced(separator); {
		group := text[end+1 : skip(text, end+1, digit)]
		if len(group) == 0 || len(digits)+len(group) > maxCardDigits {
			break
		}
		if digits, end = append(digits, group...), end+1+len(group); isCardNumber(digits) && standsAlone(text, from, end) {
			longest = end
		}
		if len(group) < 4 {
			break
		}
	}
	return longest
}

// spaced reads a plus as a form does.
func spaced(c byte) byte {
	if c == '+' {
		return ' '
	}
	return c
}

// standsAlone rules out digits that are part of a word, a UUID or a decimal fraction.
func standsAlone(text []byte, from, to int) bool {
	before, after := byteAt(text, from-1), byteAt(text, to)
	inWord := isAlphanumeric(before) || before == '_' || isAlphanumeric(after)
	inFraction := before == '.' && isDigit(byteAt(text, from-2)) || after == '.' && isDigit(byteAt(text, to+1))
	inUUID := before == '-' && text[from+4] == '-' && from > 4 && all(text[from-5:from-1], hexDigit)
	return !inWord && !inFraction && !inUUID
}

// isPlaceOfID reports whether a number is in a path, in a list of numbers or under an id's name.
// It settles the lengths that few cards have and many ids do: one id in ten passes Luhn's check.
func isPlaceOfID(text []byte, at int) bool {
	before := bytes.TrimRight(text[max(0, at-maxCachedName):at], "\"\\ \t\r\n")
	switch byteAt(before, len(before)-1) {
	case '/':
		return true
	case '[', ',':
		return text[at-1] != '"' && !bytes.HasSuffix(before, cdataOpen)
	case ':', '=', '>':
		name, _ := nameBefore(before[:len(before)-1])
		words := splitWords(string(name))
		return len(words.starts) > 0 && idWords[words.last()]
	}
	return false
}

// trackEnd returns the end of the track data that follows a card number: ^NAME^ or =, then the expiry date and more.
func trackEnd(text []byte, at int) int {
	const maxTrack, expiryAndService = 79, 7
	near := text[:min(len(text), at+maxTrack)]
	switch byteAt(text, at) {
	case '^':
		return endOf(near, at, "?\"<&\r\n")
	case '=', 'D':
		if end := skip(near, at+1, digit); end-at > expiryAndService {
			return end
		}
	}
	return at
}

// cutCard marks digits at the end of the text that may be the start of a card number.
func (m *marks) cutCard() {
	tail := m.text[max(0, len(m.text)-2*maxCardDigits):]
	tail = bytes.TrimLeft(tail[skipBack(tail, len(tail), inNumber):], " +-.")
	digits := slices.DeleteFunc(bytes.Clone(tail), func(c byte) bool { return !isDigit(c) })
	if len(digits) > issuerDigits && len(digits) <= maxCardDigits && lengthsOf(digits) != nil {
		m.hide(len(m.text)-len(tail), len(m.text))
	}
}
