package policy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"
)

// One team must not be able to make the whole policy too large to check or to send.
const (
	// Limit: a team's file.
	maxTeamFile = 256 << 10
	// Limit: its patterns.
	maxTeamPatterns = 500
	maxTeamEncoded  = 1 << 20
)

// Team ties an owner's file to the owner's own workloads.
type Team struct {
	Owner     string   `json:"owner" need:"true" doc:"The owner of an included file, which must be named after it."`
	Workloads []string `json:"workloads" is:"workloads" need:"true" doc:"Its APIs apply to these at most, and may then use transforms, proxy, tls and retry.via."`
}

var (
	teamKeys   = []string{"version", "owner", "defaults", "apis", "alerts"}
	globalKeys = []string{"include", "teams", "unlisted", "bypass", "retention"}
)

// teamFile is one version of an included file, which is sound taken alone.
type teamFile struct {
	*reader
	owner string
}

// readTeam reads an included file over the main one's defaults. With no main file, what would need its leave is a warning.
func readTeam(main *reader, path, name string, text []byte, lookupEnv func(string) (string, bool)) (*teamFile, Problems) {
	if len(text) > maxTeamFile {
		return nil, Problems{{File: name, Message: `the file is over a team's limit of 256KiB; move repeated settings to "defaults"`}}
	}
	root, problem := document(text)
	if problem != nil {
		problem.File, problem.Message = name, strings.Replace(problem.Message, `policy is "version: 1"`, `team's file is "owner: NAME"`, 1)
		return nil, Problems{*problem}
	}
	f := file{Defaults: Defaults()}
	var bounds []string
	if main != nil {
		f.Defaults, f.Bypass = main.file.Defaults, main.file.Bypass
	}
	t := &teamFile{reader: &reader{name: name, lookupEnv: lookupEnv, file: &f, lines: map[string]int{}}}
	if root = t.takeOwner(root); t.owner == "" {
		return nil, t.sorted()
	}
	if names := namesIn(path); t.isOwner(names[len(names)-1]) && !slices.Contains(names, t.owner) {
		t.warn("owner", "%q is not spelt as the file's name is; tokens and alerts go by the exact name", t.owner)
	}
	if main != nil {
		bounds = t.boundsIn(main.file, path)
	}
	if f.Defaults.Owner, t.ownVariables = t.owner, "TEAM_"+fold(t.owner)+"__"; bounds != nil {
		f.Defaults.Workloads = bounds
	}
	inherited := f.Defaults
	t.value(root, reflect.ValueOf(&f).Elem(), "", "")
	if len(t.problems) == 0 {
		t.checkSize()
	}
	if len(t.problems) == 0 {
		t.confine(&inherited, bounds, main == nil)
		t.checkFile()
	}
	if len(t.problems) > 0 {
		return t, t.sorted()
	}
	return t, nil
}

// takeOwner reads the owner, and returns the other keys that a team may set.
func (t *teamFile) takeOwner(root *yaml.Node) *yaml.Node {
	rest := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range t.entries(root, "") {
		key := e.key.Value
		t.lines[key] = e.key.Line
		switch value := resolve(e.value); {
		case key == "owner" && !isNull(value) && !strings.Contains(value.Value, "${") && fold(value.Value) != "":
			t.owner = strings.TrimSpace(value.Value)
		case key == "owner":
			t.fail(key, "must be one name, written out, such as payments")
		case slices.Contains(globalKeys, key):
			t.fail(key, "holds for every team, so only the main policy file can set it")
		case slices.Contains(teamKeys, key):
			rest.Content = append(rest.Content, e.key, e.value)
		case !strings.HasPrefix(key, "x-"):
			t.fail(key, "unknown key %.64q; %s", key, unknownKeyFix(key, "", teamKeys))
		}
	}
	if t.owner == "" && len(t.problems) == 0 {
		t.fail("", `"owner" is missing; a team's file starts with a line such as "owner: payments"`)
	}
	return rest
}

// fold spells an owner as in a variable's name. It never holds two underscores running, so no owner's prefix begins another's.
func fold(owner string) string {
	return strings.Join(strings.FieldsFunc(strings.ToUpper(norm.NFKC.String(owner)), func(c rune) bool { return !unicode.IsLetter(c) && !unicode.IsDigit(c) }), "_")
}

// boundsIn returns the workloads that the main file gives the owner, if any. A team writes its own file
// but does not name it, so only the name can show that it is an owner whom the main file knows.
func (t *teamFile) boundsIn(main *file, path string) (workloads []string) {
	var known []string
	for _, team := range main.Teams {
		if known = append(known, team.Owner); t.isOwner(team.Owner) {
			workloads = append(workloads, team.Workloads...)
		} else if slices.Contains(namesIn(path), team.Owner) {
			t.fail("owner", "must be %s, after whom the file or its directory is named", team.Owner)
		}
	}
	for i := range main.APIs {
		known = append(known, main.APIs[i].Owner)
	}
	switch at := slices.IndexFunc(known, t.isOwner); {
	case at < 0:
	case !slices.ContainsFunc(namesIn(path), t.isOwner):
		t.fail("owner", "the main policy file names this owner, so its file or directory must be named after it, as in %s.yaml", t.owner)
	case !slices.Contains(known, t.owner):
		t.fail("owner", "is spelt %q in the main policy file; tokens and alerts go by the exact name, so spell it so", known[at])
	}
	return workloads
}

func (t *teamFile) isOwner(name string) bool { return fold(name) == fold(t.owner) }

func namesIn(path string) []string {
	return strings.Split(strings.TrimSuffix(path, filepath.Ext(path)), "/")
}

func (t *teamFile) checkSize() {
	patterns := 0
	for _, api := range t.file.APIs {
		patterns += len(api.Match)
	}
	if patterns > maxTeamPatterns {
		t.fail("apis", "hold %d patterns, and a team's limit is %d; use wildcards", patterns, maxTeamPatterns)
		return
	}
	size := 0
	for i := 0; i < len(t.file.APIs) && size <= maxTeamEncoded; i++ {
		encoded, _ := json.Marshal(&t.file.APIs[i]) // the reader admits nothing that fails
		size += len(encoded)
	}
	if size > maxTeamEncoded {
		t.fail("apis", "come to over a team's limit of 1MiB, with their defaults and anchors written out")
	}
}

// confine goes by the values that result, so that no preset, anchor or default gets round it.
func (t *teamFile) confine(inherited *API, bounds []string, alone bool) {
	within := func(pattern string) bool {
		return slices.ContainsFunc(bounds, func(bound string) bool { return glob(bound, pattern) })
	}
	for i := range t.file.APIs {
		api, key := &t.file.APIs[i], fmt.Sprintf("apis[%d]", i)
		if api.Owner != t.owner {
			t.fail(t.setAt(key, "owner"), "differs from the file's; remove it")
		}
		if bounds == nil {
			for _, setting := range reachingOut(api, inherited) {
				report := t.fail
				if alone {
					report = t.warn
				}
				report(t.setAt(key, setting), `can reach into other teams' agents, so it needs the main policy file to give %s its workloads under "teams"`, t.owner)
			}
			continue
		}
		if slices.ContainsFunc(api.Workloads, func(w string) bool { return !within(w) }) {
			t.fail(t.setAt(key, "workloads"), "go beyond this team's, which are %s", strings.Join(bounds, ", "))
		}
		if via := api.Retry.Via; via != "" && via != inherited.Retry.Via && !within(via) {
			t.fail(t.setAt(key, "retry.via"), "is not one of this team's workloads, which are %s", strings.Join(bounds, ", "))
		}
	}
	for i := range t.file.Alerts {
		alert, key := &t.file.Alerts[i], fmt.Sprintf("alerts[%d]", i)
		if slices.ContainsFunc(alert.Owners, func(owner string) bool { return owner != t.owner }) {
			t.fail(key+".owners", "a team's receivers hear only of its own APIs; remove this")
		}
		if alert.CAFile != "" {
			t.fail(key+".ca_file", "is a file on the collector, so this receiver belongs in the main policy file")
		}
		alert.Owners, alert.OfTeam = []string{t.owner}, true
	}
}

// setAt is the key by which an API has a setting: its own, or that of the file's defaults.
func (t *teamFile) setAt(api, setting string) string {
	if t.lines[api+"."+setting] == 0 && t.lines["defaults."+setting] != 0 {
		return "defaults." + setting
	}
	return api + "." + setting
}

// reachingOut lists the API's settings that use an agent's files, variables, network or credentials.
// Credentials count even if they are inherited, since the team chooses the host that gets them.
func reachingOut(api, inherited *API) (settings []string) {
	for setting, used := range map[string]bool{
		"transforms": len(api.Transforms) > 0,
		"proxy":      api.Proxy != inherited.Proxy,
		"tls":        api.TLS.CAFile != inherited.TLS.CAFile || api.TLS.CertFile != "",
		"retry.via":  api.Retry.Via != inherited.Retry.Via && api.Retry.Via != "",
		"health.url": api.Health.URL != inherited.Health.URL && probesElsewhere(api),
		"match":      slices.ContainsFunc(api.Match, takesWholeDomain),
	} {
		if used {
			settings = append(settings, setting)
		}
	}
	slices.Sort(settings)
	return settings
}

func probesElsewhere(api *API) bool {
	u, absolute := absoluteURL(api.Health.URL, "http", "https")
	return absolute && !slices.ContainsFunc(api.Match, func(text string) bool {
		p, _ := parsePattern(text)
		return p.serves(u.Scheme, Port(u)) && p.matches(normalHost(u.Hostname()), Port(u))
	})
}

var registryDomain = regexp.MustCompile(`^([^.]+|(ac|co|com|edu|gov|ne|net|or|org)\.[a-z]{2})$`)

// takesWholeDomain holds for such as *.com and *.co.uk, but not for one vendor's *.myshopify.com.
func takesWholeDomain(text string) bool {
	p, _ := parsePattern(text)
	domain, wild := strings.CutPrefix(p.host, "*.")
	return wild && registryDomain.MatchString(domain)
}
