package operator

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/outrigger-io/outrigger/e2e/internal/harness"
	"github.com/outrigger-io/outrigger/shared/testenv/manual"
)

func TestReference(t *testing.T) {
	t.Parallel()
	s := harness.Up(t, "version: 1")
	var document openAPI
	harness.Send(t, nil, http.MethodGet, s.API+"/api/openapi.json", "", "Authorization", "Bearer "+s.Token).Decode(t, &document)
	document.page().Check(t, "rest.md")

	page, last := manual.New("ClickHouse views"), ""
	const columns = `SELECT table, name, type, comment FROM system.columns WHERE database = currentDatabase()
		AND table IN (SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View') ORDER BY table, position`
	for line := range strings.Lines(strings.ReplaceAll(s.SQL(t, columns), `\'`, "'")) {
		column := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if column[0] != last {
			last = column[0]
			page.Section(manual.Code(last))
			page.Table("Column", "Type", "Meaning")
		}
		page.Row(manual.Code(column[1]), manual.Code(column[2]), manual.Plain(column[3]))
	}
	page.Check(t, "views.md")
}

type openAPI struct {
	Paths map[string]map[string]struct {
		Summary     string
		Parameters  []struct{ Name, In, Description string }
		RequestBody content
		Responses   map[string]content
	}
	Components struct{ Schemas map[string]schema }
}

type content struct {
	Content map[string]struct{ Schema schema }
}

type schema struct {
	Ref         string `json:"$ref"`
	Description string
	Items       *schema
	Properties  map[string]schema
}

// link leads to the object that a schema is, or is a list of.
func (d openAPI) link(s schema) string {
	switch name := path.Base(s.Ref); {
	case s.Items != nil:
		return d.link(*s.Items)
	case s.Ref == "":
		return ""
	case strings.HasPrefix(name, "List"):
		return "list of " + d.link(d.Components.Schemas[name].Properties["items"])
	default:
		return "[" + name + "](#" + strings.ToLower(name) + ")"
	}
}

var roleInSummary = regexp.MustCompile(`^(.*?)(?: \((\w+)\))?$`)

func (d openAPI) page() *manual.Page {
	page, parameters := manual.New("REST API"), map[string]string{}
	page.Say("Routes are under `/api/v1`, and `/api/openapi.json` has their types. [Scripting](../api.md) has the conventions.")
	page.Table("Route", "Role", "Does", "Takes", "Gives")
	for _, route := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, method := range slices.Sorted(maps.Keys(d.Paths[route])) {
			operation := d.Paths[route][method]
			var names []string
			for _, p := range operation.Parameters {
				if p.In == "query" {
					names, parameters[p.Name] = append(names, p.Name), cmp.Or(parameters[p.Name], p.Description)
				}
			}
			summary := roleInSummary.FindStringSubmatch(operation.Summary)
			gives := cmp.Or(d.link(operation.Responses["200"].Content["application/json"].Schema), d.link(operation.Responses["201"].Content["application/json"].Schema))
			page.Row(manual.Code(strings.ToUpper(method)+" "+strings.TrimPrefix(route, "/api/v1")), cmp.Or(summary[2], "viewer"), summary[1],
				manual.Code(names...)+d.link(operation.RequestBody.Content["application/json"].Schema), gives)
		}
	}
	page.Section("Parameters")
	page.Table("Name", "Meaning")
	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if parameters[name] != "" {
			page.Row(manual.Code(name), manual.Plain(parameters[name]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(d.Components.Schemas)) {
		if strings.HasPrefix(name, "List") {
			continue
		}
		page.Section(name)
		page.Table("Field", "Meaning")
		var plain []string
		fields := d.Components.Schemas[name].Properties
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			if meaning := strings.TrimSpace(d.link(fields[field]) + " " + manual.Plain(fields[field].Description)); meaning != "" {
				page.Row(manual.Code(field), meaning)
			} else {
				plain = append(plain, field)
			}
		}
		if len(plain) > 0 {
			page.Row(manual.Code(plain...), "")
		}
	}
	return page
}
