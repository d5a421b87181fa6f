package coding

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

const limit = 64 << 10

func wideBrotli(t *testing.T, plain []byte) []byte {
	var packed bytes.Buffer
	w := brotli.NewWriterOptions(&packed, brotli.WriterOptions{Quality: 4, LGWin: 24})
	_, err := w.Write(plain)
	require.NoError(t, errors.Join(err, w.Close()))
	return packed.Bytes()
}

func wideZstd(t *testing.T, plain []byte, singleSegment bool) []byte {
	w, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(16<<20), zstd.WithSingleSegment(singleSegment))
	require.NoError(t, err)
	return w.EncodeAll(plain, nil)
}

// prose draws on Brotli's dictionary, whose references depend on the window.
func prose(size int) []byte {
	var text []byte
	for i := 0; len(text) < size; i++ {
		text = fmt.Appendf(text, "The government of %d published information about the university, number %x. ", i, i*i)
	}
	return text[:size]
}

func TestMemoryFollowsTheLimitAndNotTheWindow(t *testing.T) {
	plain := slices.Concat(prose(400<<10), make([]byte, 15<<20))
	skippable := []byte{0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 0}
	for name, c := range map[string]struct {
		encoding string
		packed   []byte
	}{
		"brotli":              {"br", wideBrotli(t, plain)},
		"zstd":                {"zstd", wideZstd(t, plain, false)},
		"zstd in one segment": {"zstd", wideZstd(t, plain, true)},
		"zstd in frames":      {"zstd", slices.Concat(skippable, wideZstd(t, plain[:100], true), wideZstd(t, plain[100:], false))},
	} {
		var before, after runtime.MemStats
		original := bytes.Clone(c.packed)
		runtime.ReadMemStats(&before)
		got, err := Inflate(nil, c.packed, c.encoding, limit)
		runtime.ReadMemStats(&after)
		require.NoError(t, err, name)
		require.True(t, bytes.Equal(plain[:limit+1], got), name)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2<<20), name)
		require.True(t, bytes.Equal(original, c.packed), name)
	}
}

func TestBodiesNearTheLimitInflateExactly(t *testing.T) {
	for _, size := range []int{1, 300, limit, 1<<18 - 17, 1<<18 - 16, 1 << 18} {
		plain := prose(size)
		for encoding, packed := range map[string][]byte{"br": wideBrotli(t, plain), "zstd": wideZstd(t, plain, false)} {
			got, err := Inflate(nil, packed, encoding, int64(size))
			require.NoError(t, err)
			require.True(t, bytes.Equal(plain, got), "%s of %d bytes", encoding, size)

			for cut := 1; cut < min(len(packed), 24); cut++ {
				got, _ = Inflate(nil, packed[:cut], encoding, int64(size))
				require.True(t, bytes.HasPrefix(plain, got), "%s cut at %d", encoding, cut)
			}
		}
	}
}
