package seal

import (
	"errors"
	"net/http"
	"net/url"

	"github.com/google/uuid"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/outrigger-io/outrigger/shared/policy"
)

// Request is a call as the application made it, before any transform.
// Every field may hold any bytes.
type Request struct {
	API     string
	Method  string
	Origin  string // scheme://host[:port], where it is sent
	Target  string // path and query, exactly as received
	Host    string // the Host header
	Header  http.Header
	Trailer http.Header
	Body    []byte
	HTTP2   bool // the application spoke HTTP/2

	PartitionBy []policy.Selector // as the policy then had it
	// Secrets are values in an edited body that were secret in the original, and may no longer look it.
	Secrets []string
	// Original is, in an edited copy, the call that the application made. Its headers are as old as that.
	Original uuid.UUID
}

// HTTP returns the request without its body. It shares the header.
func (r *Request) HTTP() (*http.Request, error) {
	u, err := url.ParseRequestURI(r.Origin + r.Target)
	if err != nil {
		return nil, errors.New("the sealed request has no valid URL") // err would quote it
	}
	request := &http.Request{Method: r.Method, URL: u, ProtoMajor: 1, ProtoMinor: 1, Host: r.Host, Header: r.Header, ContentLength: int64(len(r.Body))}
	if len(r.Trailer) > 0 && len(r.Body) > 0 {
		request.Trailer, request.ContentLength = r.Trailer, -1
	}
	if r.HTTP2 {
		request.ProtoMajor, request.ProtoMinor = 2, 0
	}
	return request, nil
}

// The plaintext is a protobuf message of bytes fields. A value belongs to the name before it.
const (
	fieldAPI protowire.Number = iota + 1
	fieldMethod
	fieldOrigin
	fieldTarget
	fieldHost
	fieldName
	fieldHeaderValue
	fieldTrailerValue
	fieldBody
	fieldHTTP2
	fieldPartitionBy
	fieldSecret
	fieldOriginal
)

func (r *Request) encode() []byte {
	out := make([]byte, 0, len(r.Body)+1024)
	put := func(field protowire.Number, value string) {
		out = protowire.AppendString(protowire.AppendTag(out, field, protowire.BytesType), value)
	}
	putAll := func(field protowire.Number, header http.Header) {
		for name, values := range header {
			put(fieldName, name)
			for _, value := range values {
				put(field, value)
			}
		}
	}
	put(fieldAPI, r.API)
	put(fieldMethod, r.Method)
	put(fieldOrigin, r.Origin)
	put(fieldTarget, r.Target)
	put(fieldHost, r.Host)
	putAll(fieldHeaderValue, r.Header)
	putAll(fieldTrailerValue, r.Trailer)
	if r.HTTP2 {
		put(fieldHTTP2, "")
	}
	for _, by := range r.PartitionBy {
		put(fieldPartitionBy, string(by))
	}
	if r.Original != uuid.Nil {
		put(fieldOriginal, string(r.Original[:]))
	}
	for _, secret := range r.Secrets {
		put(fieldSecret, secret)
	}
	return protowire.AppendBytes(protowire.AppendTag(out, fieldBody, protowire.BytesType), r.Body)
}

func decodeRequest(plain []byte) (*Request, error) {
	r := &Request{Header: http.Header{}}
	var name string
	for len(plain) > 0 {
		field, kind, n := protowire.ConsumeTag(plain)
		if n < 0 || kind != protowire.BytesType {
			return nil, ErrDamaged
		}
		value, m := protowire.ConsumeBytes(plain[n:])
		if m < 0 {
			return nil, ErrDamaged
		}
		plain = plain[n+m:]
		switch field {
		case fieldAPI:
			r.API = string(value)
		case fieldMethod:
			r.Method = string(value)
		case fieldOrigin:
			r.Origin = string(value)
		case fieldTarget:
			r.Target = string(value)
		case fieldHost:
			r.Host = string(value)
		case fieldName:
			name = string(value)
		case fieldHeaderValue:
			r.Header[name] = append(r.Header[name], string(value))
		case fieldTrailerValue:
			if r.Trailer == nil {
				r.Trailer = http.Header{}
			}
			r.Trailer[name] = append(r.Trailer[name], string(value))
		case fieldBody:
			r.Body = value
		case fieldSecret:
			r.Secrets = append(r.Secrets, string(value))
		case fieldOriginal:
			copy(r.Original[:], value)
		case fieldHTTP2:
			r.HTTP2 = true
		case fieldPartitionBy:
			r.PartitionBy = append(r.PartitionBy, policy.Selector(value))
		}
	}
	return r, nil
}
