package ingest

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// Codec must be among the options of the server that Register is given.
func Codec() grpc.ServerOption {
	return grpc.ForceServerCodecV2(codec{encoding.GetCodecV2(proto.Name)})
}

// unparsed is an export request in a pooled buffer, which its records point into until it is freed.
type unparsed struct{ mem.Buffer }

// codec is protobuf, but for leaving an export request to call.DecodeRequest.
type codec struct{ encoding.CodecV2 }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	if request, ok := into.(*unparsed); ok {
		request.Buffer = data.MaterializeToBuffer(mem.DefaultBufferPool())
		return nil
	}
	return c.CodecV2.Unmarshal(data, into)
}
