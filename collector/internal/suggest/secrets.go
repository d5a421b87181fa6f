package suggest

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
	"github.com/outrigger-io/outrigger/shared/policy"
	"github.com/outrigger-io/outrigger/shared/redact"
)

const maxSecrets = 20

// field is one named value of a call.
type field struct{ name, value, place string }

// suspect is a name whose values were recorded although they look secret.
type suspect struct {
	place  string
	byName bool
	calls  int // in which it looked secret
	plain  int // values that did not
}

var (
	// These are beyond the built-in list, which is of credentials and cards. A name is matched with its words joined.
	sensitiveName = regexp.MustCompile(`(^dob|dateofbirth|birthdate|birthday|(tax|national|fiscal)(id|number|code)|passport(number|no|id)?|licen[cs]e(number|no)|` +
		`routingnumber|sortcode|maidenname|magiclink|(invite|reset|activation|unlock)(code|link))$`)
	// A name that ends in one of these holds something generated that opens nothing.
	harmlessEnds = set(`id ids sid uuid guid gid etag match hash sha md digest checksum fingerprint cursor token nonce ref reference next previous after before
		traceparent tracestate trace ray request version revision commit url uri href path file filename name slug type data content image number agent`)
	generatedShape = regexp.MustCompile(`^[A-Za-z0-9+/_=.-]{20,512}$`)
	runs           = regexp.MustCompile(`[0-9]+|[A-Z][a-z]+|[A-Z]+|[a-z]+`)
	uuidShape      = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	innocentName   = regexp.MustCompile(`idempoten|public|publishable|websocket|trace|requestid|correlation`)
)

// looksGenerated tells a key from words, dates and UUIDs, by how often it turns between digits, capitals and small letters.
func looksGenerated(value string) bool {
	if !generatedShape.MatchString(value) || uuidShape.MatchString(value) {
		return false
	}
	turns := len(runs.FindAllString(value, -1)) - strings.Count(value, "-") - strings.Count(value, "_") - strings.Count(value, ".") - strings.Count(value, "/")
	return turns >= 7 && 4*turns >= min(len(value), 64)
}

func (d *draft) suspects() map[string]*suspect {
	found := map[string]*suspect{}
	for _, payload := range d.payloads {
		counted := map[string]bool{}
		for _, f := range fieldsOf(payload) {
			if f.value == "" || counted[f.name] || strings.Contains(f.value, call.Redacted) || !isWord(f.name) {
				continue
			}
			words := wordsOf(f.name)
			joined := strings.Join(words, "")
			byName := sensitiveName.MatchString(joined)
			if !byName && (len(words) == 0 || harmlessEnds[words[len(words)-1]] || innocentName.MatchString(joined)) {
				continue
			}
			s := cmp.Or(found[f.name], &suspect{byName: byName})
			if found[f.name], counted[f.name] = s, true; byName || looksGenerated(f.value) {
				s.calls, s.place = s.calls+1, f.place
			} else {
				s.plain++
			}
		}
	}
	// A name that was seen once may be data itself, as the keys of a map are.
	maps.DeleteFunc(found, func(_ string, s *suspect) bool { return !s.byName && (s.calls < 2 || s.calls <= s.plain) })
	return found
}

// writeSecrets gives the whole list, since an entry's replaces the one that it had.
func (d *draft) writeSecrets(record *page, unlisted *policy.API) {
	api, added := d.base, page{}
	if d.preset != "" {
		api.Record.Redact = slices.Concat(api.Record.Redact, d.preset.API().Record.Redact)
	}
	// Only the policy's own names hide so harmless a value. Older records still show what it hides now.
	wanted := func(name string) bool {
		return !redact.HidesSelected(&api, policy.Selector("json:"+name), "true") && !slices.ContainsFunc(api.Record.Keep, func(kept string) bool {
			return slices.Equal(wordsOf(kept), wordsOf(name))
		})
	}
	add := func(name, why string, args ...any) {
		added.line(2, "- "+scalar(name), why, args...)
		api.Record.Redact = append(slices.Clip(api.Record.Redact), name)
	}
	for _, name := range unlisted.Record.Redact {
		if d.isNew && !slices.Contains(api.Record.Redact, name) {
			add(name, "as for unlisted hosts today")
		}
	}
	suspects, room := d.suspects(), maxSecrets
	for _, name := range slices.Sorted(maps.Keys(suspects)) {
		if s := suspects[name]; room > 0 && wanted(name) {
			why := "its values look like generated keys"
			if room--; s.byName {
				why = "its name says that it is personal or secret"
			}
			add(name, "recorded in clear in the %s of %d of %d calls read; %s", s.place, s.calls, len(d.payloads), why)
		}
	}
	if added.Len() == 0 {
		return
	}
	for _, name := range d.base.Record.Redact {
		added.line(2, "- "+scalar(name), "already in the policy")
	}
	record.section(1, "redact", &added)
}

func fieldsOf(p model.Payload) (fields []field) {
	form := func(text, place string) {
		values, _ := url.ParseQuery(text) // as much as can be read
		for name, all := range values {
			name = strings.TrimRight(name, "]")
			fields = append(fields, field{name[strings.LastIndexByte(name, '[')+1:], all[0], place})
		}
	}
	_, query, _ := strings.Cut(p.URL, "?")
	form(query, "query")
	for _, side := range []struct{ name, headers, body string }{{"request", p.RequestHeaders, p.RequestBody}, {"reply", p.ResponseHeaders, p.ResponseBody}} {
		for name, value := range headersOf(side.headers) {
			fields = append(fields, field{name, value, side.name + " headers"})
		}
		switch body, place := strings.TrimSpace(side.body), side.name+" body"; {
		case strings.HasPrefix(body, "{"), strings.HasPrefix(body, "["):
			fields = appendJSON(fields, body, place)
		case strings.HasPrefix(body, "<"):
			for _, m := range xmlElement.FindAllStringSubmatch(body, -1) {
				fields = append(fields, field{m[1], strings.TrimSpace(m[2]), place})
			}
		case !strings.ContainsAny(body, " \n"):
			form(body, place)
		}
	}
	return fields
}

var xmlElement = regexp.MustCompile(`<(?:[\w.-]+:)?([\w.-]+)(?:\s[^<>]*)?>([^<]+)</`)

// appendJSON adds the strings and numbers of a document, which may be cut short, each under its nearest key.
func appendJSON(fields []field, body, place string) []field {
	decoder := json.NewDecoder(strings.NewReader(body))
	decoder.UseNumber()
	for name := ""; ; {
		token, err := decoder.Token()
		if err != nil {
			return fields
		}
		switch value := token.(type) {
		case json.Number:
			fields = append(fields, field{name, value.String(), place})
		case string:
			if strings.HasPrefix(strings.TrimSpace(body[decoder.InputOffset():]), ":") {
				name = value
			} else {
				fields = append(fields, field{name, value, place})
			}
		case json.Delim:
			if value == '}' {
				name = ""
			}
		}
	}
}
