package redact

import (
	"net/http"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

// Header appends "Name: value\n" for each value, in order of name.
func (r *Redactor) Header(dst []byte, header http.Header) []byte {
	names := make([]string, 0, 32)
	for name := range header {
		names = append(names, name)
	}
	slices.Sort(names)
	for _, name := range names {
		r.name = append(r.name[:0], name...)
		m := r.meaningOf(r.name)
		for _, value := range header[name] {
			dst = append(append(dst, name...), ": "...)
			r.value = append(r.value[:0], value...)
			switch {
			case r.hides(m, r.value):
				r.learnHeader(name, value)
				dst = append(dst, call.Redacted...)
			case strings.EqualFold(name, "Sec-WebSocket-Protocol"):
				dst = r.protocols(dst, value)
			case strings.ContainsAny(value, "=@{:"): // a URL, as in Location, or JSON
				dst = r.Text(dst, r.value)
			default:
				dst = append(dst, value...)
			}
			dst = append(dst, '\n')
		}
	}
	return dst
}

func (r *Redactor) learnHeader(name, value string) {
	if name != "Cookie" && name != "Set-Cookie" {
		r.Learn(value)
		return
	}
	for pair := range strings.SplitSeq(value, ";") {
		_, content, _ := strings.Cut(pair, "=")
		learn(r, strings.Trim(content, `" `), minField)
		if name == "Set-Cookie" { // the rest are attributes
			return
		}
	}
}

// protocols appends a list of WebSocket subprotocols. A browser can set no other header,
// so credentials travel there: as "bearer.TOKEN", as "access_token, TOKEN", or bare.
func (r *Redactor) protocols(dst []byte, list string) []byte {
	announced := false
	for item := range strings.SplitAfterSeq(list, ",") {
		protocol := strings.Trim(item, ", \t")
		credential := protocol
		if !announced {
			credential = r.credentialIn(protocol)
		}
		announced = credential == "" && r.labelMeaning([]byte(protocol)).hidesWhole()
		if credential == "" {
			dst = append(dst, item...)
			continue
		}
		learn(r, credential, minCredential)
		at := strings.LastIndex(item, credential)
		dst = append(append(append(dst, item[:at]...), call.Redacted...), item[at+len(credential):]...)
	}
	return dst
}

// credentialIn returns the end of a subprotocol that follows a secret name, or all of one that looks random.
func (r *Redactor) credentialIn(protocol string) string {
	name := []byte(protocol)
	if len(name) <= maxCachedName && r.meaningOf(name).hidesWhole() && all(name, inToken) && !strings.ContainsAny(protocol, "0123456789") {
		return "" // it announces the next
	}
	for i, c := range name[:min(len(name), maxCachedName)] {
		if !isAlphanumeric(c) && r.meaningOf(name[:i]).hidesWhole() {
			return protocol[i+1:]
		}
	}
	if slices.ContainsFunc(strings.Split(protocol, "."), func(part string) bool { return looksRandom([]byte(part)) || isUUID([]byte(part)) }) {
		return protocol
	}
	return ""
}
