package redact

import (
	"bytes"
	"slices"
	"strings"
)

// minToken is the shortest run of letters, digits, dashes and underscores that every known token has.
const minToken = 16

// A prefix this short also starts ordinary names, which are in lower case and in words.
const shortPrefix = 4

// markTokens marks the tokens of known shapes, and base64 that holds a secret.
func (r *Redactor) markTokens(m *marks, cut bool, depth int) {
	text, decodedTo := m.text, 0
	for start, end := nextRun(text, 0, inToken, minToken); start < end; start, end = nextRun(text, end, inToken, minToken) {
		if from, found := tokenStart(text, start, end, cut && end == len(text)); found {
			end = tokenEndAfter(text, end)
			m.hide(from, end)
		} else if scheme := start - len("bearer "); scheme >= 0 && string(text[scheme:start-1]) == "bearer" { // too costly to search for
			end = max(end, m.credential(start-1, isBearerToken))
		} else if start >= decodedTo && depth < maxDepth {
			if from, found = base64TextStart(text, start); found {
				if decodedTo = skip(text, start, inToken|inBase64); r.holdsSecret(text[from:decodedTo], depth) {
					m.hide(from, decodedTo)
				}
			}
		}
	}
}

// tokenStart looks for a token in the run from start to end, and in what leads up to it.
func tokenStart(text []byte, start, end int, cut bool) (from int, found bool) {
	run, before := text[start:end], text[:start]
	switch byteAt(text, start-1) {
	case '.', '$', '/':
		for _, lead := range leads {
			if from = start - len(lead); bytes.HasSuffix(before, []byte(lead)) && classes[byteAt(text, from-1)]&inBase64 == 0 {
				return from, true
			}
		}
		if endsInHookPath(before) {
			return start, true
		}
	case ':': // Telegram: the bot's id, and then its secret
		id := skipBack(text, start-1, digit)
		if bytes.HasSuffix(text[:id], []byte("/bot")) || start-id > 6 && len(run) >= 34 && len(run) <= 35 && bytes.HasPrefix(run, []byte("AA")) {
			return start, true
		}
	case '!':
		if from = skipBack(text, start-1, inToken); isSalesforceOrg(text[from : start-1]) {
			return from, true
		}
	}
	isJWT := bytes.HasPrefix(run, []byte("eyJ")) && tokenEndAfter(text, end) > end
	isMailchimp := len(run) > 35 && len(run) < 38 && bytes.HasPrefix(run[32:], []byte("-us")) && all(run[:32], hexDigit)
	if isJWT || isMailchimp || byteAt(text, end) == '!' && isSalesforceOrg(run) {
		return start, true
	}
	for i := 0; i+minToken <= len(run); i++ {
		if i > 0 && run[i-1] != '_' && run[i-1] != '-' {
			continue
		}
		for _, s := range shapes[run[i]] {
			if (i == 0 || len(s.prefix) > shortPrefix) && s.fits(run[i:], cut) {
				return start + i, true
			}
		}
	}
	return 0, false
}

func (s shape) fits(run []byte, cut bool) bool {
	rest, ok := bytes.CutPrefix(run, []byte(s.prefix))
	switch {
	case !ok || len(rest) < s.min && !cut:
		return false
	case s.exact != 0:
		return len(rest) <= s.min && all(rest, s.exact) && (s.exact == hexDigit || !slices.ContainsFunc(rest, isLower))
	}
	return len(s.prefix) > shortPrefix || slices.ContainsFunc(rest, isUpper) || !bytes.ContainsAny(rest, "-_") || looksRandom(rest)
}

// tokenEndAfter takes in the further parts of a token, such as a JWT's claims and signature.
func tokenEndAfter(text []byte, end int) int {
	for {
		next := end + 1
		if bytes.HasPrefix(text[end:], []byte("..")) { // an empty part
			next++
		}
		if c := byteAt(text, end); c != '.' && c != '$' && c != '!' || classes[byteAt(text, next)]&inToken == 0 {
			return end
		}
		end = skip(text, next, inToken)
	}
}

// isSalesforceOrg knows the part of a session id before its '!'.
func isSalesforceOrg(id []byte) bool {
	return (len(id) == 15 || len(id) == 18) && bytes.HasPrefix(id, []byte("00D"))
}

func endsInHookPath(text []byte) bool {
	return byteAt(text, len(text)-1) == '/' && slices.ContainsFunc(hookPaths, func(patterns []string) bool {
		path := text[max(0, len(text)-maxNameBytes) : len(text)-1]
		for _, pattern := range slices.Backward(patterns) {
			start := skipBack(path, len(path), inToken)
			if byteAt(path, start-1) != '/' || !segmentFits(path[start:], pattern) {
				return false
			}
			path = path[:start-1]
		}
		return true
	})
}

func segmentFits(segment []byte, pattern string) bool {
	rest, ok := bytes.CutPrefix(segment, []byte(strings.TrimRight(pattern, "*#")))
	switch pattern[len(pattern)-1] {
	case '*':
		return ok
	case '#':
		return ok && len(rest) > 0 && all(rest, digit)
	}
	return ok && len(rest) == 0
}
