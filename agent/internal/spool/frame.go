package spool

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
)

// A segment is a run of frames:
//
//	magic (4) | length of record (4) | CRC-32C of record (4) | record
//
// After damage, reading resumes at the next magic that starts a whole frame. The
// checksum is seeded with the segment's random salt, so a recorded body that
// imitates a frame is never taken for one.
const headerBytes = 12

var (
	magic      = []byte{0xF7, 'O', 'R', 1}
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func framedSize(record []byte) int64 { return int64(headerBytes + len(record)) }

// frames are records in their stored form, still without checksums.
type frames struct {
	data  []byte
	count int64
}

func (f *frames) add(record []byte) {
	f.data = append(f.data, magic...)
	f.data = binary.LittleEndian.AppendUint32(f.data, uint32(len(record)))
	f.data = append(f.data, 0, 0, 0, 0)
	f.data = append(f.data, record...)
	f.count++
}

// sign fills in the checksums.
func (f *frames) sign(salt uint32) {
	for rest := f.data; len(rest) > 0; {
		end := headerBytes + int(binary.LittleEndian.Uint32(rest[4:]))
		binary.LittleEndian.PutUint32(rest[8:], crc32.Update(salt, castagnoli, rest[headerBytes:end]))
		rest = rest[end:]
	}
}

// unframe moves the whole records to the front of data, and returns where each
// ends, with the number of damaged stretches that it passed over.
func unframe(data []byte, salt uint32) (ends []int, damaged uint64) {
	kept, inDamage := 0, false
	for rest := data; len(rest) > 0; {
		if record, ok := firstRecord(rest, salt); ok {
			rest, inDamage = rest[framedSize(record):], false
			kept += copy(data[kept:], record)
			ends = append(ends, kept)
			continue
		}
		if !inDamage {
			damaged++
		}
		inDamage = true
		next := bytes.Index(rest[1:], magic)
		if next < 0 {
			break
		}
		rest = rest[1+next:]
	}
	return ends, damaged
}

func firstRecord(data []byte, salt uint32) ([]byte, bool) {
	if len(data) < headerBytes || !bytes.HasPrefix(data, magic) {
		return nil, false
	}
	length := binary.LittleEndian.Uint32(data[4:])
	if uint64(length) > uint64(len(data)-headerBytes) {
		return nil, false
	}
	record := data[headerBytes : headerBytes+int(length)]
	return record, crc32.Update(salt, castagnoli, record) == binary.LittleEndian.Uint32(data[8:])
}
