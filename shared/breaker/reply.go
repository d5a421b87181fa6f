package breaker

import (
	"encoding/json"
	"errors"
	"strings"
	"time"
)

// position is how far a follower has read one board's changes.
type position struct {
	Version int64  `json:"version"`
	Stamp   Millis `json:"stamp"` // when that change was made, since a failover can hand out a version twice
}

// update brings a follower to a position.
type update struct {
	position
	Whole bool // it replaces the board
	Items int  // its share of the reply: names and views, in turn

	views map[Name]View
}

type syncReply struct {
	Seconds, Micros, Granted, Overrides int64
	Epoch                               string
	Born                                Millis
	APIs, Partitions                    update
}

func decodeReply(items []string) (reply syncReply, err error) {
	if len(items) == 0 || json.Unmarshal([]byte(items[0]), &reply) != nil || 1+reply.APIs.Items+reply.Partitions.Items != len(items) {
		return reply, errors.New("sync breakers: unreadable reply")
	}
	reply.APIs.views = decodeViews(items[1 : 1+reply.APIs.Items])
	reply.Partitions.views = decodeViews(items[1+reply.APIs.Items:])
	return reply, nil
}

func (r syncReply) reading() time.Duration {
	return time.Duration(r.Seconds)*time.Second + time.Duration(r.Micros)*time.Microsecond
}

// decodeViews keeps the last view of each name.
func decodeViews(fields []string) map[Name]View {
	if len(fields) == 0 {
		return nil
	}
	views := make(map[Name]View, len(fields)/2)
	for i := 0; i+1 < len(fields); i += 2 {
		var v View
		if !strings.HasPrefix(fields[i], "#") && json.Unmarshal([]byte(fields[i+1]), &v) == nil && v.State.Valid() {
			views[Name(fields[i])] = v
		}
	}
	return views
}
