package transform

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"

	"github.com/outrigger-io/outrigger/shared/coding"
)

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
	if encoding == "" {
		return body, nil
	}
	if plain, err = coding.Inflate(nil, body, encoding, limit); errors.Is(err, coding.ErrUnknown) {
		return nil, unknownEncoding(encoding)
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
