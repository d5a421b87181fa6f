package policy

import (
	"embed"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
)

// Preset names a vendor's settings, which an API's entry starts from.
type Preset string

//go:embed presets/*.yaml
var presetFiles embed.FS

// Presets lists every preset, by name.
func Presets() []Preset {
	files, _ := presetFiles.ReadDir("presets") // embedded, so it is there
	names := make([]Preset, len(files))
	for i, f := range files {
		names[i] = Preset(strings.TrimSuffix(f.Name(), ".yaml"))
	}
	return names
}

// FindPreset returns the preset of that name, spelt as a policy may spell it.
func FindPreset(name string) (p Preset, err error) {
	if err := set(reflect.ValueOf(&p).Elem(), name, "", false); err != nil {
		return "", fmt.Errorf("the preset %.64q %w", name, err)
	}
	return p, nil
}

// Text is the preset as it is written: the keys of one API, with the reasons and sources in comments.
func (p Preset) Text() []byte {
	text, _ := presetFiles.ReadFile("presets/" + string(p) + ".yaml") // nil for a name that is none
	return text
}

// API returns the built-in defaults with the preset laid over them.
func (p Preset) API() API {
	api := Defaults()
	p.layOver(&api)
	return api
}

var presetNodes = sync.OnceValue(func() map[Preset]*yaml.Node {
	nodes := map[Preset]*yaml.Node{}
	for _, p := range Presets() {
		root, problem := document(p.Text())
		if problem != nil {
			panic(fmt.Sprintf("the built-in preset %s: %s", p, problem))
		}
		nodes[p] = root
	}
	return nodes
})

func (p Preset) layOver(api *API) {
	api.Health.URL = "" // an inherited one would outrank the preset's path
	r := &reader{name: string(p), lines: map[string]int{}}
	r.value(presetNodes()[p], reflect.ValueOf(api).Elem(), "preset", "")
	if len(r.problems) > 0 {
		panic(fmt.Sprintf("a built-in preset: %v", r.problems))
	}
}

// joinPreset restores the lists of an entry that add up, where any other would replace.
func (r *reader) joinPreset(api *API, key string) {
	preset, defaults := api.Preset.API(), &r.file.Defaults
	secrets := slices.Concat(defaults.Record.Redact, preset.Record.Redact, api.Record.Redact)
	slices.Sort(secrets)
	api.Record.Redact = slices.Compact(secrets)
	r.settleCredentials(api, key)
	if r.lines[key+".endpoints[0]"] != 0 {
		api.Endpoints = slices.Concat(api.Endpoints, preset.Endpoints)
	}

	switch {
	case r.lines[key+".outcomes[0]"] != 0:
		api.Outcomes = slices.Concat(api.Outcomes, preset.Outcomes)
	case len(api.Outcomes) > 0: // else the entry has cleared them
		api.Outcomes = slices.Concat(preset.Outcomes, defaults.Outcomes)
	}
}

// settleCredentials lets the later layer win where a preset tells accounts apart by credentials that are also refreshed.
func (r *reader) settleCredentials(api *API, key string) {
	byCredential := func(s Selector) bool { return s == Selector(FromCredential) }
	switch {
	case r.lines[key+".partition_by"] != 0 || !slices.ContainsFunc(api.Preset.API().PartitionBy, byCredential):
	case r.lines[key+".retry.refresh_headers"] == 0:
		api.Retry.RefreshHeaders = nil // those of the defaults
	case len(api.Retry.RefreshHeaders) > 0:
		api.PartitionBy = slices.DeleteFunc(slices.Clone(api.PartitionBy), byCredential)
	}
}
