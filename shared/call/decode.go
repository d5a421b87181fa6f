package call

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed means that the bytes are not protobuf.
var ErrMalformed = errors.New("malformed OTLP")

// DecodeRequest reads a marshalled ExportLogsServiceRequest. The records'
// byte slices point into it. A log record that is not Outrigger's has no Kind.
func DecodeRequest(request []byte) ([]Record, error) {
	var d decoder
	var messages [][]byte
	d.each(request, fieldResourceLogs, func(resource []byte) {
		d.each(resource, fieldScopeLogs, func(batch []byte) {
			d.each(batch, fieldLogRecord, func(message []byte) { messages = append(messages, message) })
		})
	})
	records := make([]Record, len(messages))
	for i, message := range messages {
		d.record(message, &records[i])
	}
	return records, d.err
}

type decoder struct{ err error }

// field is one protobuf field: data if it has a length, and number otherwise.
type field struct {
	id     protowire.Number
	data   []byte
	number uint64
}

// next takes the first field off the message, and reports whether there was one.
func (d *decoder) next(message *[]byte, f *field) bool {
	rest := *message
	if len(rest) == 0 || d.err != nil {
		return false
	}
	id, kind, n := protowire.ConsumeTag(rest)
	if n >= 0 {
		rest = rest[n:]
		*f = field{id: id}
		switch kind {
		case protowire.BytesType:
			f.data, n = protowire.ConsumeBytes(rest)
		case protowire.VarintType:
			f.number, n = protowire.ConsumeVarint(rest)
		case protowire.Fixed64Type:
			f.number, n = protowire.ConsumeFixed64(rest)
		default:
			n = protowire.ConsumeFieldValue(id, kind, rest)
		}
	}
	if n < 0 {
		d.err = ErrMalformed
		return false
	}
	*message = rest[n:]
	return true
}

func (d *decoder) each(message []byte, id protowire.Number, visit func([]byte)) {
	for f := (field{}); d.next(&message, &f); {
		if f.id == id {
			visit(f.data)
		}
	}
}

func (d *decoder) record(message []byte, r *Record) {
	for f := (field{}); d.next(&message, &f); {
		switch f.id {
		case fieldTime:
			r.Start = time.Unix(0, int64(f.number)).UTC()
		case fieldEventName:
			if kind, ours := bytes.CutPrefix(f.data, []byte(eventPrefix)); ours {
				r.Kind = Kind(kind)
			}
		case fieldTraceID:
			copy(r.TraceID[:], f.data)
		case fieldSpanID:
			copy(r.SpanID[:], f.data)
		case fieldAttribute:
			var key []byte
			var value, part field
			for d.next(&f.data, &part) {
				switch part.id {
				case fieldKey:
					key = part.data
				case fieldValue:
					d.next(&part.data, &value)
				}
			}
			r.set(key, value)
		}
	}
}

func (r *Record) set(key []byte, v field) {
	switch string(key) {
	case attrID:
		r.ID = parseID(v.data)
	case attrErrandID:
		r.ErrandID = parseID(v.data)
	case attrAPI:
		r.API = string(v.data)
	case attrUnlisted:
		r.Unlisted = v.number != 0
	case attrDuration:
		r.Duration = time.Duration(v.number)
	case attrFirstByte:
		r.FirstByte = time.Duration(v.number)
	case attrEndpoint:
		r.Endpoint = string(v.data)
	case attrLabels:
		r.Labels = Pairs(v.data)
	case attrExtracted:
		r.Fields = Pairs(v.data)
	case attrMethod:
		r.Method = string(v.data)
	case attrURL:
		r.URL = string(v.data)
	case attrStatus:
		r.Status = int(v.number)
	case attrOutcome:
		r.Outcome = Outcome(v.data)
	case attrCause:
		r.Cause = Cause(v.data)
	case attrError:
		r.Error = string(v.data)
	case attrAPIFailure:
		r.APIFailure = v.number != 0
	case attrWouldRefuse:
		r.WouldRefuse = v.number != 0
	case attrRetryAfter:
		r.RetryAfter = time.Duration(v.number)
	case attrLimitWait:
		r.LimitWait = time.Duration(v.number)
	case attrDeclined:
		r.Declined = v.number != 0
	case attrCredentials:
		r.Credentials = string(v.data)
	case attrPromised:
		r.Promised = v.number != 0
	case attrReason:
		r.Reason = Reason(v.data)
	case attrKeyed:
		r.Keyed = v.number != 0
	case attrSealed:
		r.Sealed = v.data
	case attrResource:
		copy(r.Identity.Resource[:], v.data)
	case attrFields:
		for rest := v.data; len(rest) >= 8; rest = rest[8:] {
			r.Identity.Fields = append(r.Identity.Fields, binary.BigEndian.Uint64(rest))
		}
	case attrOperation:
		copy(r.Identity.Operation[:], v.data)
	case attrContent:
		copy(r.Identity.Content[:], v.data)
	case attrRepeat:
		r.Identity.Repeat = v.number != 0
	case attrDuplicateOf:
		r.DuplicateOf = parseID(v.data)
	case attrPartition:
		r.Partition = Partition(v.data)
	case attrPlace:
		r.Place = Place(v.number)
	case attrOrderKey:
		copy(r.OrderKey[:], v.data)
	case attrFrom:
		r.Transition.From = string(v.data)
	case attrTo:
		r.Transition.To = string(v.data)
	case attrOfPartition:
		r.Transition.OfPartition = v.number != 0
	case attrChangeReason:
		r.Transition.Reason = string(v.data)
	case attrRequestHeaders:
		r.Request.Headers = v.data
	case attrRequestType:
		r.Request.ContentType = string(v.data)
	case attrRequestBody:
		r.Request.Body = v.data
	case attrRequestSize:
		r.Request.Size = int64(v.number)
	case attrRequestTruncated:
		r.Request.Truncated = v.number != 0
	case attrResponseHeaders:
		r.Response.Headers = v.data
	case attrResponseType:
		r.Response.ContentType = string(v.data)
	case attrResponseBody:
		r.Response.Body = v.data
	case attrResponseSize:
		r.Response.Size = int64(v.number)
	case attrResponseTruncated:
		r.Response.Truncated = v.number != 0
	}
}

func parseID(text []byte) uuid.UUID {
	id, err := uuid.ParseBytes(text)
	if err != nil {
		return uuid.Nil
	}
	return id
}
