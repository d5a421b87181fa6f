package redact

import (
	"bytes"
	"slices"
	"strings"
)

const (
	maxNameBytes  = 256 // of a longer name, only the end is read
	maxCachedName = 64
	maxBrackets   = 8
)

// meaningOf judges a name by the built-in terms and the policy.
func (r *Redactor) meaningOf(name []byte) meaning {
	name = name[max(0, len(name)-maxNameBytes):]
	m := builtInMeaning(name)
	if len(r.kept) > 0 && r.kept.has(name) {
		m &^= anySecret
	}
	if len(r.added) > 0 && r.added.has(name) {
		m |= always
	}
	return m
}

// meaningInQuery is meaningOf for a URL's parameter.
func (r *Redactor) meaningInQuery(name []byte) meaning {
	var scratch [16]byte
	if len(name) <= len(scratch) && secretInQuery[string(appendFolded(scratch[:0], name))] && !r.kept.has(name) {
		return r.meaningOf(name) | secret
	}
	return r.meaningOf(name)
}

// nameList holds the names of a policy, folded.
type nameList [][]byte

// has looks for the whole name, the last part of one such as user.pin or ns:pin, and each part of user[pin][0].
func (l nameList) has(name []byte) bool {
	// Most names are told from every entry by their last letter.
	if last := byteAt(name, len(name)-1); isAlphanumeric(last) && bytes.IndexByte(name, '[') < 0 &&
		!slices.ContainsFunc(l, func(entry []byte) bool { return entry[len(entry)-1] == last|0x20 }) {
		return false
	}
	listed := func(part []byte) bool {
		var scratch [64]byte
		folded := appendFolded(scratch[:0], part)
		return slices.ContainsFunc(l, func(entry []byte) bool { return bytes.Equal(entry, folded) })
	}
	for range maxBrackets {
		divider := bytes.LastIndexAny(name, ".:[")
		if listed(name) || divider >= 0 && listed(name[divider+1:]) {
			return true
		}
		if divider < 0 || name[divider] != '[' {
			break
		}
		name = name[:divider]
	}
	return false
}

// judge also holds credentials[user] secret, as part of something that is.
func judge(name string) meaning {
	m := splitWords(name).meaning()
	for range maxBrackets {
		bracket := strings.LastIndexByte(name, '[')
		if bracket < 0 {
			break
		}
		name = name[:bracket]
		m |= splitWords(name).meaning() & secret
	}
	return m
}

func appendFolded[T string | []byte](dst []byte, name T) []byte {
	for i := range len(name) {
		switch c := name[i]; {
		case isUpper(c):
			dst = append(dst, c+'a'-'A')
		case isAlphanumeric(c) || c >= 0x80:
			dst = append(dst, c)
		}
	}
	return dst
}
