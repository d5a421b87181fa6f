package wire

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/call"
)

// UsageQuery selects calls, and says how to group them.
type UsageQuery struct {
	By                                            string // as in GET /usage
	API, Owner, Workload, Method, Endpoint, Label string
	Since, Until                                  time.Time
	Limit                                         int
}

// Usage is the calls of a period, in groups.
type Usage struct {
	Since time.Time    `json:"since" doc:"Widened to a whole minute, or to a whole hour if it is over 6 hours ago."`
	Until time.Time    `json:"until"`
	By    []string     `json:"by" nullable:"false"`
	Items []UsageGroup `json:"items" nullable:"false" doc:"The busiest first."`
	More  bool         `json:"more" doc:"The limit left groups out."`
}

// UsageGroup is what the calls of one group add up to.
type UsageGroup struct {
	Group           map[string]string  `json:"group" doc:"A value for each name in by: empty where the calls have none, and (other) where they had too many."`
	Calls           int64              `json:"calls"`
	Succeeded       int64              `json:"succeeded" doc:"Delivered at once, with their replies whole."`
	APIFailures     int64              `json:"api_failures"`
	Retries         int64              `json:"retries"`
	MeanMS          *float64           `json:"mean_ms" doc:"Of the calls that drew a reply."`
	MeanFirstByteMS *float64           `json:"mean_first_byte_ms"`
	Totals          map[string]float64 `json:"totals" doc:"The sum of each field that is a number, over the replies to calls and retries."`
}

// ParseLabels reads a filter such as team=search,version=v41. A value is empty for a label that must be absent.
func ParseLabels(list string) (map[string]string, error) {
	labels := map[string]string{}
	for item := range strings.SplitSeq(list, ",") {
		name, value, err := call.ParseLabel(item)
		switch earlier, repeated := labels[name]; {
		case strings.TrimSpace(item) == "":
		case err != nil && (value != "" || call.CheckPairName(name) != nil):
			return nil, Invalid("label", "%.40q is not a label; %v", item, err)
		case repeated && earlier != value:
			return nil, Invalid("label", "a call has one value for %s, and every label given must hold", name)
		case !repeated && len(labels) == call.MaxPairs:
			return nil, Invalid("label", "has more than %d", call.MaxPairs)
		default:
			labels[name] = value
		}
	}
	if len(labels) == 0 && strings.TrimSpace(list) != "" { // it would select every call
		return nil, Invalid("label", "%.40q names no label", list)
	}
	return labels, nil
}

// JoinList makes one list of a parameter that may be given several times.
func JoinList(values []string) string {
	var given []string
	for _, value := range values {
		if strings.TrimSpace(value) != "" {
			given = append(given, value)
		}
	}
	return strings.Join(given, ",")
}

// TotalNames lists the fields that any group has a total of.
func (u Usage) TotalNames() []string {
	var names []string
	for _, g := range u.Items {
		names = slices.AppendSeq(names, maps.Keys(g.Totals))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
