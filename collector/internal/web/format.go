package web

import (
	"cmp"
	"fmt"
	"html/template"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// None of these returns template.HTML, so all that they make is escaped.
var functions = template.FuncMap{
	"asset":       func(name string) string { return "/static/" + name + "?v=" + staticVersion() },
	"apiPath":     apiPath,
	"targetPath":  targetPath,
	"callsPath":   func(f wire.CallFilter) string { return "/calls?" + f.Values().Encode() },
	"bulkPath":    wire.BulkPath,
	"listedPath":  listedPath,
	"fixPath":     fixPath,
	"previewPath": previewPath,
	"text":        func(s *string) string { return *cmp.Or(s, new("")) },
	"count":       count,
	"plural":      plural,
	"length":      func(changes []change) int64 { return int64(len(changes)) },
	"join":        func(names []string) string { return strings.Join(names, ", ") },
	"signed":      func(n uint64) int64 { return int64(n) },
	"size":        size,
	"millis":      millis,
	"percent":     percent,
	"nines":       wire.Nines,
	"ratio":       func(r float64) string { return percent(100 * r) },
	"seconds":     func(s float64) string { return duration(time.Duration(s * float64(time.Second))) },
	"lasted":      func(s wire.Span) string { return duration(s.To.Sub(s.From)) },
	"elapsed":     func(t time.Time) string { return duration(time.Since(t)) },
	"remaining":   func(t time.Time) string { return duration(time.Until(t)) },
	"future":      func(t time.Time) bool { return time.Until(t) > time.Second },
	"isLink":      isLink,
	"relative":    func(t time.Time) string { return relative(t, time.Now()) },
	"stamp":       stamp,
	"rfc3339":     func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
	"words":       func(code any) string { return words(fmt.Sprint(code)) },
	"tone":        func(code any) string { return tone(fmt.Sprint(code)) },
	"shortID":     shortID,
	"shortURL":    shortURL,
}

var tones = map[string]string{
	"closed": "good", "healthy": "good", "success": "good", "delivered": "good", "ok": "good", "done": "good", "resumed": "good",
	"open": "bad", "unhealthy": "bad", "failed": "bad", "maxed_out": "bad", "permanent": "bad", "unauthorized": "bad", "error": "bad", "refused": "bad",
	"half_open": "warn", "skipped": "warn", "transient": "warn", "not_sent": "warn", "paused": "warn",
	"retrying": "info", "running": "info", "pending": "info", "started": "info", "searching": "info", "removing": "info", "purging": "info",
}

// tone is the stylesheet's class for a state, an outcome or a result.
func tone(code string) string {
	if class, ok := tones[code]; ok {
		return class
	}
	return "plain"
}

var spelled = map[string]string{"half_open": "Half-open", "ok": "OK", "dns": "DNS", "tls": "TLS", "url": "URL"}

// words turns a code such as maxed_out into "Maxed out".
func words(code string) string {
	if text, ok := spelled[code]; ok || code == "" {
		return text
	}
	text := []rune(strings.NewReplacer("_", " ", ",", ", ").Replace(code))
	return strings.ToUpper(string(text[:1])) + string(text[1:])
}

func count(n int64) string {
	digits := strconv.FormatInt(n, 10)
	for at := len(digits) - 3; at > 0 && digits[at-1] != '-'; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

func compact(n int64) string {
	switch {
	case n >= 1e6:
		return decimal(float64(n)/1e6, 1) + "M"
	case n >= 1e3:
		return decimal(float64(n)/1e3, 1) + "k"
	}
	return count(n)
}

// decimal gives up to the given number of places, which must be at least one.
func decimal(v float64, places int) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', places, 64), "0"), ".")
}

func size(n int64) string {
	switch {
	case n >= 1<<20:
		return decimal(float64(n)/(1<<20), 1) + " MiB"
	case n >= 1<<10:
		return decimal(float64(n)/(1<<10), 1) + " KiB"
	}
	return count(n) + " B"
}

func millis(ms float64) string {
	switch {
	case !(ms > 0):
		return "–"
	case ms < 0.1:
		return "<0.1 ms"
	case ms < 10:
		return decimal(ms, 1) + " ms"
	case ms < 999.5:
		return fmt.Sprintf("%.0f ms", ms)
	}
	return decimal(ms/1000, 1) + " s"
}

// percent never rounds something down to nothing.
func percent(p float64) string {
	switch {
	case p > 0 && p < 0.01:
		return "<0.01%"
	case p < 10:
		return decimal(p, 2) + "%"
	}
	return decimal(p, 1) + "%"
}

// duration gives the two largest units.
func duration(d time.Duration) string {
	const day = 24 * time.Hour
	pair := func(large time.Duration, largeName string, small time.Duration, smallName string) string {
		if rest := d % large / small; rest > 0 {
			return fmt.Sprintf("%d%s %d%s", d/large, largeName, rest, smallName)
		}
		return fmt.Sprintf("%d%s", d/large, largeName)
	}
	switch {
	case d >= day:
		return pair(day, "d", time.Hour, "h")
	case d >= time.Hour:
		return pair(time.Hour, "h", time.Minute, "m")
	case d >= time.Minute:
		return pair(time.Minute, "m", time.Second, "s")
	case d >= time.Second:
		return fmt.Sprintf("%ds", d/time.Second)
	}
	return "<1s"
}

func relative(t, now time.Time) string {
	switch d := now.Sub(t); {
	case d.Abs() < time.Second:
		return "just now"
	case d < 0:
		return "in " + duration(-d)
	case d > time.Minute:
		return duration(d.Truncate(time.Minute)) + " ago"
	default:
		return duration(d) + " ago"
	}
}

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 MST") }

func isID(text string) bool { return len(text) == 36 && uuid.Validate(text) == nil }

// shortID keeps the end of a UUID, as the start of a call's id is only its time.
func shortID(text string) string {
	if isID(text) {
		return "…" + text[24:]
	}
	return text
}

// shortURL leaves out the origin, which the API's name stands for in a list.
func shortURL(address string) string {
	if u, err := url.Parse(address); err == nil && u.Host != "" && u.Path != "" {
		return u.RequestURI()
	}
	return address
}

func isLink(text string) bool {
	u, err := url.Parse(text)
	return err == nil && (u.Scheme == "https" || u.Scheme == "http") && !strings.ContainsAny(text, " \n")
}
