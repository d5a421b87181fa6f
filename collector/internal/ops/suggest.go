package ops

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/suggest"
)

// longestSurvey bounds the per-minute counts that a survey is planned from.
// Limit: the period that suggest and check --against read. Heavy traffic is sampled, and they say so.
const longestSurvey = 31 * day

// Suggest draws policy from the traffic of a period, by default the last 7 days. With a name, it draws only on that API or host.
func (s *Service) Suggest(ctx context.Context, name string, since, until time.Time) (wire.Suggestions, error) {
	return readFigures(ctx, s, since, until, week, func(ctx context.Context, p period) (all wire.Suggestions, err error) {
		current := s.o.Policy.Current()
		request := model.SurveyRequest{Depth: current.Depth()}
		if name, err = s.spell(ctx, model.NameAPI, strings.TrimSpace(name)); err != nil {
			return all, err
		} else if name != "" {
			request.APIs = []string{name}
		}
		survey, surveyed, err := s.survey(ctx, p, request)
		if err != nil {
			return all, err
		}
		plan := suggest.New(current, survey)
		plan.KeepListed(s.reach(ctx, model.Viewer).HasAPI)
		var payloads []model.Payload
		ids, err := s.readable(ctx, plan.Sample())
		if err != nil {
			return all, err
		}
		if authorizeOwn(ctx, model.Operator) != nil {
			surveyed.Notes = append(surveyed.Notes, "Idempotency keys, accounts' headers and secret fields need the role operator, and were not looked for.")
		} else if len(ids) > 0 {
			if err := s.auditView(ctx, model.AuditEntry{Target: "suggestions", API: name}); err != nil {
				return all, err
			}
			if payloads, err = s.o.Archive.Payloads(ctx, ids); err != nil {
				return all, err
			}
			if len(payloads) < len(ids) {
				surveyed.Notes = append(surveyed.Notes, fmt.Sprintf("Only %d of %d payloads could be read. Ask for an API by name.", len(payloads), len(ids)))
			}
		}
		if scope := s.reach(ctx, model.Operator); len(scope.Names()) > 0 {
			surveyed.Notes = append(surveyed.Notes, "Headers and bodies were read only in the calls of "+strings.Join(scope.Owners, ", ")+".")
		}
		result := plan.Write(payloads)
		surveyed.Notes = append(surveyed.Notes, result.Notes...)
		result.Notes = surveyed.Notes
		return showSuggestions(surveyed, result), nil
	})
}

func (s *Service) survey(ctx context.Context, p period, request model.SurveyRequest) (model.Survey, wire.Surveyed, error) {
	surveyed := wire.Surveyed{Since: p.from, Until: p.to, Notes: []string{}}
	if earliest := p.to.Add(-longestSurvey); p.from.Before(earliest) {
		surveyed.Since, surveyed.Notes = earliest, append(surveyed.Notes, "Only the last 31 days of the period were read.")
	}
	request.From, request.To, request.Detailed = surveyed.Since, p.to, true
	survey, err := s.o.Archive.Survey(ctx, request)
	if surveyed.CallsRead, surveyed.Sampled = survey.Read, survey.Sampled; survey.Sampled {
		surveyed.Notes = append(surveyed.Notes, "This is from a sample, so counts are estimates and a rare path or port may be missing. A shorter period is read more fully.")
	}
	return survey, surveyed, err
}

func showSuggestions(surveyed wire.Surveyed, result suggest.Result) wire.Suggestions {
	all := wire.Suggestions{Surveyed: surveyed, Items: []wire.Suggestion{}}
	for _, e := range result.Entries {
		all.Items = append(all.Items, wire.Suggestion{Name: e.Name, New: e.New, Calls: e.Calls, YAML: e.YAML})
	}
	heading := fmt.Sprintf("Drawn from the calls of %s to %s; %d were read.", surveyed.Since.Format(time.RFC3339), surveyed.Until.Format(time.RFC3339), surveyed.CallsRead)
	all.YAML = result.Document(heading, "Paste these entries under apis, and give each an owner. "+wire.AboutListing, wire.AboutQueueing)
	return all
}
