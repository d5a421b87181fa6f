package coding

import (
	"bytes"
	"io"
	"math/bits"

	"github.com/klauspost/compress/zstd"
)

// A decoder allocates the window that a stream declares. The first n bytes of a
// stream cannot refer further back than n, so they decode the same under any
// window above n, and the declaration can be lowered to that.

const (
	brotliGap     = 16 // the part of a window that Brotli does not use
	brotliMinBits = 18 // smaller windows are declared with a code of another length

	zstdBlock         = 128 << 10 // a block is decoded whole
	zstdMaxBits       = 23        // the most that RFC 9659 lets a body ask for
	zstdMinBits       = 10
	zstdSingleSegment = 1 << 5 // in a frame's descriptor: the window is the content's size
)

// windowBits returns the exponent of the smallest window above size.
func windowBits(size int64) int { return bits.Len64(uint64(size)) }

// narrowBrotli lowers the window in a stream's first four bits (RFC 7932, section 9.1).
func narrowBrotli(data []byte, limit int64) io.Reader {
	window := max(windowBits(limit+brotliGap), brotliMinBits)
	if len(data) == 0 || data[0]&1 == 0 || 17+int(data[0]>>1&7) <= window {
		return bytes.NewReader(data)
	}
	first := data[0]&^0b1110 | byte(window-17)<<1
	return io.MultiReader(bytes.NewReader([]byte{first}), bytes.NewReader(data[1:]))
}

// narrowZstd lowers the window of each frame (RFC 8878, section 3.1.1). What it
// cannot parse is left for the decoder to refuse.
func narrowZstd(data []byte, window int) io.Reader {
	const descriptor = 4 // its place, after the magic number
	narrowed := make([]byte, 0, len(data)+1)
	for {
		var header zstd.Header
		if header.Decode(data) != nil {
			return bytes.NewReader(append(narrowed, data...))
		}
		frame := data[:zstdFrameSize(data, &header)]
		data = data[len(frame):]
		declared, rest := header.WindowSize, descriptor+2
		if header.SingleSegment {
			declared, rest = header.FrameContentSize, descriptor+1
		}
		if declared > 1<<window {
			narrowed = append(narrowed, frame[:descriptor]...)
			narrowed = append(narrowed, frame[descriptor]&^zstdSingleSegment, byte(window-zstdMinBits)<<3)
			frame = frame[rest:]
		}
		narrowed = append(narrowed, frame...)
	}
}

// zstdFrameSize returns the length of the frame that starts data, or len(data) if it was cut.
func zstdFrameSize(data []byte, header *zstd.Header) int {
	const blockHeader, runLength, checksum = 3, 1, 4
	end := header.HeaderSize
	if header.Skippable {
		return int(min(int64(end)+int64(header.SkippableSize), int64(len(data))))
	}
	for last := false; !last; {
		if end+blockHeader > len(data) {
			return len(data)
		}
		block := int(data[end]) | int(data[end+1])<<8 | int(data[end+2])<<16
		size := block >> 3
		if block>>1&3 == runLength {
			size = 1
		}
		last, end = block&1 == 1, end+blockHeader+size
	}
	if header.HasCheckSum {
		end += checksum
	}
	return min(end, len(data))
}
