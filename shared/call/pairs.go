package call

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The bounds of a call's labels, and of its fields.
const (
	// Limit: labels, or fields, of one call.
	MaxPairs = 16
	// Limit: letters, digits and "_-./" in the name of one.
	MaxPairName = 63 // bytes
	// Limit: bytes in its value.
	MaxPairValue = 256 // bytes
)

// Pairs is a call's labels or fields: a line "name=value\n" for each, sorted by name.
// As one string it costs nothing to copy or compare, and is stored as it is.
type Pairs string

// PairsOf leaves out the pairs that CheckPair refuses, and those past MaxPairs.
func PairsOf(values map[string]string) Pairs {
	var text []byte
	kept := 0
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if kept < MaxPairs && CheckPair(name, values[name]) == nil {
			text = append(append(append(append(text, name...), '='), values[name]...), '\n')
			kept++
		}
	}
	return Pairs(text)
}

// All yields each name and value.
func (p Pairs) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		for line := range strings.Lines(string(p)) {
			if name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "="); !yield(name, value) {
				return
			}
		}
	}
}

// Map is never nil.
func (p Pairs) Map() map[string]string { return maps.Collect(p.All()) }

// Mended returns what is sound of pairs that came from outside.
func (p Pairs) Mended() Pairs {
	count, last := 0, ""
	for name, value := range p.All() {
		if count++; count > MaxPairs || name <= last || p[len(p)-1] != '\n' || CheckPair(name, value) != nil {
			return PairsOf(p.Map())
		}
		last = name
	}
	return p
}

var (
	errPairName  = fmt.Errorf("a name is 1 to %d letters, digits, and any of _ - . /", MaxPairName)
	errPairValue = fmt.Errorf("a value is 1 to %d bytes of printable text", MaxPairValue)
	errNoPair    = errors.New("write it as NAME=VALUE, such as team=search")
)

// CheckPairName says what is wrong with the name of a label or a field.
func CheckPairName(name string) error {
	unfit := func(c rune) bool {
		return c >= utf8.RuneSelf || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-./", c)
	}
	if name == "" || len(name) > MaxPairName || strings.ContainsFunc(name, unfit) {
		return errPairName
	}
	return nil
}

// CheckPair says what is wrong with a label or a field. Its error quotes neither part.
func CheckPair(name, value string) error {
	unfit := func(c rune) bool { return !unicode.IsGraphic(c) }
	if err := CheckPairName(name); err != nil {
		return err
	}
	if value == "" || len(value) > MaxPairValue || !utf8.ValidString(value) || strings.ContainsFunc(value, unfit) {
		return errPairValue
	}
	return nil
}

// ParseLabel reads NAME=VALUE, with or without spaces round either.
func ParseLabel(text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	if !found {
		return "", "", errNoPair
	}
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	return name, value, CheckPair(name, value)
}
