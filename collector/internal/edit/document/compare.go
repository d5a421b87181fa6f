package document

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/shared/call"
)

// compare lists where after differs from before, and takes the new values from shown.
func compare(before, after, shown gjson.Result, path string) (changes []model.FieldChange) {
	if before.Type != gjson.JSON || after.Type != gjson.JSON || before.IsArray() != after.IsArray() {
		if same(before, after) {
			return nil
		}
		if after.Exists() && !shown.Exists() { // it is within something that is hidden whole
			shown.Raw = quote(call.Redacted)
		}
		return []model.FieldChange{{Path: cmp.Or(path, "."), Before: before.Raw, After: shown.Raw}}
	}
	old, current := membersOf(before), membersOf(after)
	was, is, shows, seen := byName(old), byName(current), byName(membersOf(shown)), map[string]bool{}
	for _, m := range slices.Concat(old, current) {
		if seen[m.name] {
			continue
		}
		seen[m.name] = true
		within := path + step(m.name)
		if after.IsArray() {
			within = cmp.Or(path, ".") + "[" + m.name + "]"
		}
		changes = append(changes, compare(was[m.name], is[m.name], shows[m.name], within)...)
	}
	return changes
}
