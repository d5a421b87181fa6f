package redact

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxWindow is the most that RFC 9659 lets a zstd body ask for.
const maxWindow = 8 << 20

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// inflate returns at most limit+1 bytes, valid until the next call, and nothing
// for an encoding that it does not know. A stream that ends early gives its start.
func (r *Redactor) inflate(data []byte, encoding string, limit int) (_ []byte, cut bool) {
	var reader io.Reader
	source := bytes.NewReader(data)
	switch strings.ToLower(strings.TrimSpace(encoding)) {
	case "", "identity":
		return data, false
	case "gzip", "x-gzip":
		pooled := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(pooled)
		if pooled.Reset(source) != nil {
			return nil, false
		}
		reader = pooled
	case "deflate":
		var err error
		if reader, err = zlib.NewReader(source); err != nil { // some servers leave out the zlib wrapper
			reader = flate.NewReader(bytes.NewReader(data))
		}
	case "br":
		reader = brotli.NewReader(source)
	case "zstd":
		decoder, err := zstd.NewReader(source, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, false
		}
		defer decoder.Close()
		reader = decoder
	default:
		return nil, false
	}
	buffer := bytes.NewBuffer(r.inflated[:0])
	_, err := buffer.ReadFrom(io.LimitReader(reader, int64(limit)+1))
	r.inflated = buffer.Bytes()
	return r.inflated, err != nil
}
