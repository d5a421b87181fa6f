package app

import (
	"fmt"
	"strings"

	"github.com/outrigger-io/outrigger/shared/call"
)

// addLabels takes a list. It passes over a label with no value, as the downward API gives for a pod that lacks it.
func (o *Options) addLabels(list string) error {
	labels := o.Labels.Map()
	for item := range strings.SplitSeq(list, ",") {
		name, value, err := call.ParseLabel(item)
		switch {
		case strings.TrimSpace(item) == "", value == "" && call.CheckPairName(name) == nil:
		case err != nil:
			return fmt.Errorf("the label %.80q: %w", item, err)
		default:
			labels[name] = value
		}
	}
	if len(labels) > call.MaxPairs {
		return fmt.Errorf("%d labels, and the limit is %d", len(labels), call.MaxPairs)
	}
	o.Labels = call.PairsOf(labels)
	return nil
}
