package archive

import (
	"context"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"
	"github.com/google/uuid"

	"github.com/outrigger-io/outrigger/collector/internal/model"
	"github.com/outrigger-io/outrigger/collector/internal/store"
)

// A word is made of letters, digits, - and _, and a dot joins two of them. An escaped
// separator (%22, \n) ends a word as the separator would, and so does a path's .json or .xml.
const (
	wordStart = `(?:^|[^\pL\pN_.\-]|(?:^|[^\pL\pN])\.|%(?:0[9ad]|2[0-9a-cf]|3[a-f]|[57][b-d])|\\[nrt]|\\u00[0-9a-f]{2})`
	wordEnd   = `(?:$|[^\pL\pN_.\-]|\.(?:$|[^\pL\pN]|json\b|xml\b))`
)

// matchContext is how many characters of a match's surroundings are kept on each side.
const matchContext = 40

// idHasEnd holds for an id that starts or ends with the parameter short.
const idHasEnd = "(endsWith(toString(id), {short:String}) OR startsWith(toString(id), {short:String}))"

func places(search model.Search) []model.Place {
	if search.InBodies {
		return []model.Place{model.InURL, model.InRequestBody, model.InResponseBody}
	}
	return []model.Place{model.InURL}
}

// TextCondition is SQL for a record that has the search's text, or whose id the text abbreviates.
func (t searchTerms) TextCondition() string {
	var conditions []string
	if digits, marked := model.ShortID(t.Query); digits != "" && (marked || !t.Whole) {
		conditions = append(conditions, idHasEnd)
	}
	position := "positionCaseInsensitive" // the faster, and enough for ASCII
	if utf8.ValidString(t.Query) && len(t.Query) != utf8.RuneCountInString(t.Query) {
		position += "UTF8"
	}
	for _, column := range places(t.Search) {
		condition := fmt.Sprintf("%s(%s, {q:String}) > 0", position, column)
		if t.Whole {
			condition += fmt.Sprintf(" AND match(toValidUTF8(%s), {word:String})", column)
		}
		if column != model.InURL && t.BodyScope != nil {
			condition += " AND " + bodyScope(t.Search).HasCall(t.period())
		}
		conditions = append(conditions, condition)
	}
	return strings.Join(conditions, " OR ")
}

func textArgs(search model.Search) []any {
	digits, _ := model.ShortID(search.Query)
	start, text, end := textPattern(search)
	return []any{clickhouse.Named("short", digits), clickhouse.Named("word", "(?i)"+start+text+end)}
}

// textPattern is the search's text in RE2, and what must come before and after it.
func textPattern(search model.Search) (start, text, end string) {
	runes := []rune(strings.ToValidUTF8(search.Query, string(utf8.RuneError)))
	var quoted strings.Builder
	for _, r := range runes {
		fmt.Fprintf(&quoted, `[\x{%x}]`, r)
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsNumber(r) || r == '_' || r == '-' }
	if search.Whole && len(runes) > 0 && inWord(runes[0]) {
		start = wordStart
	}
	if search.Whole && len(runes) > 0 && inWord(runes[len(runes)-1]) {
		end = wordEnd
	}
	return start, quoted.String(), end
}

// Matches says where the search's text first is in each of these calls. It leaves out those found by an id.
func (a *Archive) Matches(ctx context.Context, search model.Search, ids []uuid.UUID) (map[uuid.UUID]model.Match, error) {
	start, text, end := textPattern(search)
	pattern := fmt.Sprintf("(?is)(.{0,%[1]d}%[2]s)(%[3]s)(%[4]s.{0,%[1]d})", matchContext, start, text, end)
	var columns []string
	for _, column := range places(search) {
		source := string(column)
		if column != model.InURL && search.BodyScope != nil {
			source = fmt.Sprintf("if(%s, %s, '')", bodyScope(search).HasCall(store.AmongIDs), column)
		}
		columns = append(columns, fmt.Sprintf("extractGroups(toValidUTF8(%s), {pattern:String})", source))
	}
	wanted := make([]string, len(ids))
	for i, id := range ids {
		wanted[i] = id.String()
	}
	query := "SELECT id, [" + strings.Join(columns, ", ") + "] FROM records WHERE attempt = 0 AND " + store.AmongIDs + " AND " + callScope(search).HasRecord()
	rows, err := a.db.Query(ctx, query, append(scopeArgs(search), clickhouse.Named("ids", strings.Join(wanted, ",")), clickhouse.Named("pattern", pattern))...)
	matches := map[uuid.UUID]model.Match{}
	_, err = store.Collect(rows, err, func(row driver.Rows, id *uuid.UUID) error {
		var found [][]string
		err := row.Scan(id, &found)
		for i, groups := range found {
			if len(groups) == 3 {
				matches[*id] = model.Match{In: places(search)[i], Before: groups[0], Text: groups[1], After: groups[2]}
				break
			}
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read what matched: %w", err)
	}
	return matches, nil
}
