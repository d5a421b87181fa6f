package transform

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is what RFC 9659 allows in HTTP.
const maxZstdWindow = 8 << 20

// encodingOf returns the Content-Encoding, or "" for none.
func encodingOf(header http.Header) string {
	switch encoding := strings.ToLower(strings.Join(header["Content-Encoding"], ", ")); encoding {
	case "identity":
		return ""
	case "x-gzip":
		return "gzip"
	default:
		return encoding
	}
}

func unknownEncoding(encoding string) error {
	return fmt.Errorf("%w has the Content-Encoding %.64q; only gzip, deflate, br and zstd can be transformed", errBody, encoding)
}

func decode(body []byte, encoding string, limit int64) (plain []byte, err error) {
	var r io.Reader = bytes.NewReader(body)
	switch encoding {
	case "":
		return body, nil
	case "gzip":
		r, err = gzip.NewReader(r)
	case "deflate":
		r, err = zlib.NewReader(r)
	case "br":
		r = brotli.NewReader(r)
	case "zstd":
		var decoder *zstd.Decoder
		if decoder, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow)); err == nil {
			defer decoder.Close()
			r = decoder
		}
	default:
		return nil, unknownEncoding(encoding)
	}
	if err == nil {
		plain, err = io.ReadAll(io.LimitReader(r, limit+1))
	}
	if err != nil {
		return nil, fmt.Errorf("%w is not valid %s: %w", errBody, encoding, err)
	}
	if int64(len(plain)) > limit {
		return nil, tooLarge(limit)
	}
	return plain, nil
}

func encode(body []byte, encoding string) (_ []byte, err error) {
	var out bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "":
		return body, nil
	case "gzip":
		w = gzip.NewWriter(&out)
	case "deflate":
		w = zlib.NewWriter(&out)
	case "br":
		w = brotli.NewWriterLevel(&out, brotli.BestSpeed)
	case "zstd":
		w, err = zstd.NewWriter(&out, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20), zstd.WithZeroFrames(true))
	default:
		return nil, unknownEncoding(encoding)
	}
	if err == nil {
		_, err = w.Write(body)
	}
	if err == nil {
		err = w.Close()
	}
	return out.Bytes(), err
}
