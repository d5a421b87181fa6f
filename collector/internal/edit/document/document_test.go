package document

import (
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/collector/internal/edit/sandbox"
	"github.com/outrigger-io/outrigger/collector/internal/model"
)

const formType = "application/x-www-form-urlencoded; charset=utf-8"

func edit(t *testing.T, exact, recorded, program string) (Result, error) {
	d, err := New([]byte(exact), []byte(cmp.Or(recorded, exact)), formType)
	if err != nil {
		return Result{}, err
	}
	assert.NotContains(t, string(d.Input), "hunter")
	results, err := sandbox.Apply(t.Context(), program, []json.RawMessage{d.Input})
	require.NoError(t, err)
	require.Empty(t, results[0].Fault)
	return d.Finish(results[0].Output, func(text []byte) []byte { return text })
}

func TestEdits(t *testing.T) {
	for _, c := range []struct{ name, exact, recorded, program, want, wantRecorded string }{
		{name: "order and spelling stay", exact: `{"z": 12345678901234567890123, "p": 1.10, "u":"\u00e9<", "a":1}`, program: `.a = 2 | .b = "<&>"`, want: `{"z":12345678901234567890123,"p":1.10,"u":"\u00e9<","a":2,"b":"<&>"}`},
		{name: "an array", exact: `[1,2]`, program: `. + [3]`, want: `[1,2,3]`},
		{
			name: "secrets return", exact: `{"n":1,"auth":{"k":"hunter2"},"memo":"is hunter2!"}`, recorded: `{"n":1,"auth":"[REDACTED]","memo":"is [REDACTED]!"}`, program: `.n = 2`,
			want: `{"n":2,"auth":{"k":"hunter2"},"memo":"is hunter2!"}`, wantRecorded: `{"n":2,"auth":"[REDACTED]","memo":"is [REDACTED]!"}`,
		},
		{
			name: "an item keeps its own secret", exact: `[{"n":1,"pin":"hunter1"},{"n":2,"pin":"hunter2"}]`, recorded: `[{"n":1,"pin":"[REDACTED]"},{"n":2,"pin":"[REDACTED]"}]`, program: `del(.[0])`,
			want: `[{"n":2,"pin":"hunter2"}]`, wantRecorded: `[{"n":2,"pin":"[REDACTED]"}]`,
		},
		{name: "a replaced secret is hidden", exact: `{"pin":"hunter1"}`, recorded: `{"pin":"[REDACTED]"}`, program: `.pin = "1234"`, want: `{"pin":"1234"}`, wantRecorded: `{"pin":"[REDACTED]"}`},
		{
			name: "a form", exact: `amount=5&card[number]=hunter2&l[][a]=1&l[][b]=%e9&l[][a]=3&metadata[o]=1&x=1`, recorded: `amount=5&card[number]=[REDACTED]&l[][a]=1&l[][b]=%e9&l[][a]=3&metadata[o]=1&x=1`,
			program:      `.amount |= tonumber * 100 | .metadata.o = "a b" | del(.x) | .To = ["+1", "+2"] | .items[0].n = true`,
			want:         `amount=500&card[number]=hunter2&l[][a]=1&l[][b]=%e9&l[][a]=3&metadata[o]=a+b&To=%2B1&To=%2B2&items%5B0%5D%5Bn%5D=true`,
			wantRecorded: `amount=500&card[number]=[REDACTED]&l[][a]=1&l[][b]=%e9&l[][a]=3&metadata[o]=a+b&To=%2B1&To=%2B2&items%5B0%5D%5Bn%5D=true`,
		},
	} {
		r, err := edit(t, c.exact, c.recorded, c.program)
		require.NoError(t, err, c.name)
		assert.Equal(t, c.want, string(r.Exact), c.name)
		assert.Equal(t, cmp.Or(c.wantRecorded, c.want), string(r.Recorded), c.name)
	}
}

func TestChangesAndAFreshKey(t *testing.T) {
	r, err := edit(t, `{"idempotency_key":"k1","a":{"b c":[1,2]},"gone":null,"pin":"hunter2"}`, `{"idempotency_key":"k1","a":{"b c":[1,2]},"gone":null,"pin":"[REDACTED]"}`,
		`.a["b c"][1] = 3 | del(.gone) | .pin = "1234" | .new = {}`)
	require.NoError(t, err)
	assert.NotContains(t, string(r.Exact), "k1")
	assert.Equal(t, ".idempotency_key", r.Changes[0].Path)
	assert.Equal(t, []model.FieldChange{
		{Path: `.a."b c"[1]`, Before: "2", After: "3"}, {Path: ".gone", Before: "null"}, {Path: ".pin", Before: `"[REDACTED]"`, After: `"[REDACTED]"`}, {Path: ".new", After: "{}"},
	}, r.Changes[1:])
}

func TestRefusals(t *testing.T) {
	for program, want := range map[string]error{
		`.memo = .pin`: ErrMoved, `.memo = "is \(.pin)"`: ErrMoved, `{x: .}`: ErrMoved, `.pin += "1"`: ErrMoved, `.[.pin] = 1`: ErrMoved,
		`.`: ErrUnchanged, `.memo`: ErrNoBody, `null`: ErrNoBody, `reduce range(99) as $i (1; [.])`: ErrDeep,
	} {
		_, err := edit(t, `{"pin":"hunter2","memo":"x"}`, `{"pin":"[REDACTED]","memo":"x"}`, program)
		assert.ErrorIs(t, err, want, program)
	}
	for body, want := range map[string]error{`<a/>`: ErrFormat, `"text"`: ErrFormat, `{"a":1,"a":2}`: ErrTwice, strings.Repeat("[", 99) + strings.Repeat("]", 99): ErrDeep} {
		_, err := edit(t, body, "", `.a = 1`)
		assert.ErrorIs(t, err, want, body)
	}
	_, copied := edit(t, `[{"v":"hunter2"},{"v":"x"}]`, `[{"v":"[REDACTED]"},{"v":"x"}]`, `.[1].v = .[0].v`)
	assert.ErrorIs(t, copied, ErrMoved)
	_, err := edit(t, `{"hunter2":1}`, `{"[REDACTED]":1}`, `.a = 1`)
	assert.ErrorIs(t, err, ErrUnlike)
}
