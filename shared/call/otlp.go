package call

import (
	collogspb "go.opentelemetry.io/proto/otlp/collector/logs/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	logspb "go.opentelemetry.io/proto/otlp/logs/v1"
	resourcepb "go.opentelemetry.io/proto/otlp/resource/v1"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A record travels, and lies in the spool, as an OTLP LogRecord. It is written
// and read on the wire format directly: the generated types cost about a
// hundred allocations a record. Attributes may be added, never changed; a
// reader skips those it does not know.
const (
	eventPrefix   = "outrigger."
	formatVersion = "1"

	attrID           = "outrigger.id"
	attrErrandID     = "outrigger.order_id"
	attrAPI          = "outrigger.api"
	attrUnlisted     = "outrigger.unlisted"
	attrDuration     = "outrigger.duration_ns"
	attrFirstByte    = "outrigger.first_byte_ns"
	attrEndpoint     = "outrigger.endpoint"
	attrLabels       = "outrigger.labels"
	attrExtracted    = "outrigger.extracted"
	attrMethod       = "http.request.method"
	attrURL          = "url.full"
	attrStatus       = "http.response.status_code"
	attrOutcome      = "outrigger.outcome"
	attrCause        = "error.type"
	attrError        = "error.message"
	attrAPIFailure   = "outrigger.api_failure"
	attrWouldRefuse  = "outrigger.would_refuse"
	attrRetryAfter   = "outrigger.retry_after_ns"
	attrLimitWait    = "outrigger.limit_wait_ns"
	attrDeclined     = "outrigger.declined"
	attrCredentials  = "outrigger.credentials"
	attrPromised     = "outrigger.promised"
	attrReason       = "outrigger.reason"
	attrKeyed        = "outrigger.keyed"
	attrSealed       = "outrigger.sealed"
	attrResource     = "outrigger.resource"
	attrFields       = "outrigger.fields"
	attrOperation    = "outrigger.operation"
	attrContent      = "outrigger.content"
	attrRepeat       = "outrigger.repeat"
	attrDuplicateOf  = "outrigger.duplicate_of"
	attrPartition    = "outrigger.partition"
	attrPlace        = "outrigger.place"
	attrOrderKey     = "outrigger.order_key"
	attrFrom         = "outrigger.breaker.from"
	attrTo           = "outrigger.breaker.to"
	attrChangeReason = "outrigger.breaker.reason"
	attrOfPartition  = "outrigger.breaker.of_partition"

	attrRequestHeaders   = "outrigger.request.headers"
	attrRequestType      = "outrigger.request.type"
	attrRequestBody      = "outrigger.request.body"
	attrRequestSize      = "http.request.body.size"
	attrRequestTruncated = "outrigger.request.truncated"

	attrResponseHeaders   = "outrigger.response.headers"
	attrResponseType      = "outrigger.response.type"
	attrResponseBody      = "outrigger.response.body"
	attrResponseSize      = "http.response.body.size"
	attrResponseTruncated = "outrigger.response.truncated"
)

// Field numbers of opentelemetry.proto.logs.v1 and common.v1.
const (
	fieldResourceLogs protowire.Number = 1
	fieldScopeLogs    protowire.Number = 2
	fieldLogRecord    protowire.Number = 2

	fieldTime      protowire.Number = 1
	fieldAttribute protowire.Number = 6
	fieldTraceID   protowire.Number = 9
	fieldSpanID    protowire.Number = 10
	fieldEventName protowire.Number = 12

	fieldKey   protowire.Number = 1
	fieldValue protowire.Number = 2

	fieldString protowire.Number = 1
	fieldBool   protowire.Number = 2
	fieldInt    protowire.Number = 3
	fieldBytes  protowire.Number = 7
)

// ExportRequest wraps a batch from AppendOTLP without parsing it. The records
// appear only once the request is marshalled.
func ExportRequest(batch []byte) *collogspb.ExportLogsServiceRequest {
	request := new(collogspb.ExportLogsServiceRequest)
	request.ProtoReflect().SetUnknown(append(ExportPrefix(len(batch)), batch...))
	return request
}

// ExportPrefix is what makes a marshalled ExportLogsServiceRequest of the batch that follows it.
func ExportPrefix(batchBytes int) []byte {
	service := &commonpb.KeyValue{
		Key:   "service.name",
		Value: &commonpb.AnyValue{Value: &commonpb.AnyValue_StringValue{StringValue: "outrigger-agent"}},
	}
	// Neither can fail: their text is constant.
	resource, _ := proto.Marshal(&logspb.ResourceLogs{Resource: &resourcepb.Resource{Attributes: []*commonpb.KeyValue{service}}})
	scope, _ := proto.Marshal(&logspb.ScopeLogs{Scope: &commonpb.InstrumentationScope{Name: "outrigger", Version: formatVersion}})
	open := func(dst []byte, field protowire.Number, start []byte) []byte {
		dst = protowire.AppendTag(dst, field, protowire.BytesType)
		return append(protowire.AppendVarint(dst, uint64(len(start)+batchBytes)), start...)
	}
	return open(nil, fieldResourceLogs, open(resource, fieldScopeLogs, scope))
}
