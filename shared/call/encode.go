package call

import (
	"encoding/binary"
	"unicode/utf8"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"
)

// AppendOTLP appends the record as one framed LogRecord. A batch is a
// concatenation of these. Zero values are left out.
func AppendOTLP(dst []byte, r *Record) []byte {
	// The length is not known yet, so it gets a varint padded to four bytes.
	e := encoder(append(protowire.AppendTag(dst, fieldLogRecord, protowire.BytesType), 0, 0, 0, 0))
	start := len(e)

	if !r.Start.IsZero() {
		e = protowire.AppendFixed64(protowire.AppendTag(e, fieldTime, protowire.Fixed64Type), uint64(r.Start.UnixNano()))
	}
	e.header(fieldEventName, len(eventPrefix)+len(r.Kind))
	e = append(append(e, eventPrefix...), r.Kind...)
	if r.TraceID != [16]byte{} {
		e.header(fieldTraceID, len(r.TraceID))
		e = append(e, r.TraceID[:]...)
	}
	if r.SpanID != [8]byte{} {
		e.header(fieldSpanID, len(r.SpanID))
		e = append(e, r.SpanID[:]...)
	}

	e.id(attrID, r.ID)
	e.id(attrErrandID, r.ErrandID)
	e.text(attrAPI, r.API)
	e.flag(attrUnlisted, r.Unlisted)
	e.number(attrDuration, int64(r.Duration))
	e.number(attrFirstByte, int64(r.FirstByte))
	e.text(attrEndpoint, r.Endpoint)
	e.text(attrLabels, string(r.Labels))
	e.text(attrExtracted, string(r.Fields))
	e.text(attrMethod, r.Method)
	e.text(attrURL, r.URL)
	e.number(attrStatus, int64(r.Status))
	e.text(attrOutcome, string(r.Outcome))
	e.text(attrCause, string(r.Cause))
	e.text(attrError, r.Error)
	e.flag(attrAPIFailure, r.APIFailure)
	e.flag(attrWouldRefuse, r.WouldRefuse)
	e.number(attrRetryAfter, int64(r.RetryAfter))
	e.number(attrLimitWait, int64(r.LimitWait))
	e.flag(attrDeclined, r.Declined)
	e.text(attrCredentials, r.Credentials)
	e.flag(attrPromised, r.Promised)
	e.text(attrReason, string(r.Reason))
	e.flag(attrKeyed, r.Keyed)
	e.bytes(attrSealed, r.Sealed)
	e.hash(attrResource, &r.Identity.Resource)
	e.words(attrFields, r.Identity.Fields)
	e.hash(attrOperation, &r.Identity.Operation)
	e.hash(attrContent, &r.Identity.Content)
	e.flag(attrRepeat, r.Identity.Repeat)
	e.id(attrDuplicateOf, r.DuplicateOf)
	e.text(attrPartition, string(r.Partition))
	e.hash(attrOrderKey, &r.OrderKey)
	e.number(attrPlace, int64(r.Place))
	e.text(attrFrom, r.Transition.From)
	e.text(attrTo, r.Transition.To)
	e.text(attrChangeReason, r.Transition.Reason)
	e.flag(attrOfPartition, r.Transition.OfPartition)

	e.bytes(attrRequestHeaders, r.Request.Headers)
	e.text(attrRequestType, r.Request.ContentType)
	e.bytes(attrRequestBody, r.Request.Body)
	e.number(attrRequestSize, r.Request.Size)
	e.flag(attrRequestTruncated, r.Request.Truncated)

	e.bytes(attrResponseHeaders, r.Response.Headers)
	e.text(attrResponseType, r.Response.ContentType)
	e.bytes(attrResponseBody, r.Response.Body)
	e.number(attrResponseSize, r.Response.Size)
	e.flag(attrResponseTruncated, r.Response.Truncated)

	n := len(e) - start
	copy(e[start-4:], []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n >> 21)})
	return e
}

type encoder []byte

func (e *encoder) header(field protowire.Number, length int) {
	*e = protowire.AppendVarint(protowire.AppendTag(*e, field, protowire.BytesType), uint64(length))
}

// attribute writes all of a KeyValue but its AnyValue, which is size bytes long.
func (e *encoder) attribute(key string, size int) {
	e.header(fieldAttribute, 1+protowire.SizeBytes(len(key))+1+protowire.SizeBytes(size))
	e.header(fieldKey, len(key))
	*e = append(*e, key...)
	e.header(fieldValue, size)
}

// data starts a value of length bytes. Protobuf refuses a string that is not UTF-8.
func (e *encoder) data(key string, length int, isText bool) {
	e.attribute(key, 1+protowire.SizeBytes(length))
	if isText {
		e.header(fieldString, length)
	} else {
		e.header(fieldBytes, length)
	}
}

func (e *encoder) text(key, value string) {
	if value != "" {
		e.data(key, len(value), utf8.ValidString(value))
		*e = append(*e, value...)
	}
}

func (e *encoder) bytes(key string, value []byte) {
	if len(value) > 0 {
		e.data(key, len(value), utf8.Valid(value))
		*e = append(*e, value...)
	}
}

func (e *encoder) id(key string, value uuid.UUID) {
	if value != uuid.Nil {
		e.text(key, value.String())
	}
}

func (e *encoder) hash(key string, value *Hash) {
	if !value.IsZero() {
		e.data(key, len(value), false)
		*e = append(*e, value[:]...)
	}
}

func (e *encoder) words(key string, values []uint64) {
	if len(values) > 0 {
		e.data(key, 8*len(values), false)
		for _, value := range values {
			*e = binary.BigEndian.AppendUint64(*e, value)
		}
	}
}

func (e *encoder) number(key string, value int64) {
	if value != 0 {
		e.attribute(key, 1+protowire.SizeVarint(uint64(value)))
		*e = protowire.AppendVarint(protowire.AppendTag(*e, fieldInt, protowire.VarintType), uint64(value))
	}
}

func (e *encoder) flag(key string, value bool) {
	if value {
		e.attribute(key, 2)
		*e = append(protowire.AppendTag(*e, fieldBool, protowire.VarintType), 1)
	}
}
