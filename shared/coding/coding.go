// Package coding undoes an HTTP body's Content-Encoding.
package coding

import (
	"bytes"
	"compress/flate"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// ErrUnknown is for an encoding other than gzip, deflate, br and zstd.
var ErrUnknown = errors.New("unknown Content-Encoding")

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// Of lists a header's encodings in the order in which they were applied, as Inflate takes them.
func Of(header http.Header) []string {
	named := strings.Fields(strings.ToLower(strings.ReplaceAll(strings.Join(header["Content-Encoding"], ","), ",", " ")))
	return slices.DeleteFunc(named, func(encoding string) bool { return encoding == "identity" })
}

// Stream reads a body of any length, with a window of up to 16 MiB. It must be closed.
func Stream(open func() io.Reader, encoding string) (io.ReadCloser, error) {
	switch encoding {
	case "gzip", "x-gzip":
		return gzip.NewReader(open())
	case "deflate":
		if reader, err := zlib.NewReader(open()); err == nil {
			return reader, nil
		}
		return flate.NewReader(open()), nil
	case "br":
		return io.NopCloser(brotli.NewReader(open())), nil
	case "zstd":
		decoder, err := zstd.NewReader(open(), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(1<<zstdMaxBits))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, ErrUnknown
}

// Inflate appends at most limit+1 plain bytes to dst. With an error it returns
// as much as it could read. The encoding is in lower case. The memory it uses
// follows the limit, whatever window the body declares.
func Inflate(dst, data []byte, encoding string, limit int64) ([]byte, error) {
	var reader io.Reader
	source := bytes.NewReader(data)
	switch encoding {
	case "gzip", "x-gzip":
		pooled := gzipReaders.Get().(*gzip.Reader)
		defer gzipReaders.Put(pooled)
		if err := pooled.Reset(source); err != nil {
			return dst, err
		}
		reader = pooled
	case "deflate":
		var err error
		if reader, err = zlib.NewReader(source); err != nil { // some servers leave out the zlib wrapper
			reader = flate.NewReader(bytes.NewReader(data))
		}
	case "br":
		reader = brotli.NewReader(narrowBrotli(data, limit))
	case "zstd":
		window := min(windowBits(limit+zstdBlock), zstdMaxBits)
		decoder, err := zstd.NewReader(narrowZstd(data, window),
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxMemory(1<<window))
		if err != nil {
			return dst, err
		}
		defer decoder.Close()
		reader = decoder
	default:
		return dst, ErrUnknown
	}
	buffer := bytes.NewBuffer(dst)
	_, err := buffer.ReadFrom(io.LimitReader(reader, limit+1))
	return buffer.Bytes(), err
}
