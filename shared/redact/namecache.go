package redact

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"
)

const (
	bucketBits = 11
	bucketSize = 4
)

type judgedName struct {
	name    string
	meaning meaning
}

// judged spares the names that every call repeats from being split again. Each
// bucket has its latest names, newest first. A race loses an entry at worst.
var judged [1 << bucketBits][bucketSize]atomic.Pointer[judgedName]

// builtInMeaning is judge, remembered.
func builtInMeaning(name []byte) meaning {
	if len(name) > maxCachedName {
		return judge(string(name))
	}
	bucket := &judged[hashOfEnds(name)>>(64-bucketBits)]
	for i := range bucket {
		if known := bucket[i].Load(); known != nil && known.name == string(name) {
			return known.meaning
		}
	}
	for i := bucketSize - 1; i > 0; i-- {
		bucket[i].Store(bucket[i-1].Load())
	}
	fresh := &judgedName{name: string(name)}
	fresh.meaning = judge(fresh.name)
	bucket[0].Store(fresh)
	return fresh.meaning
}

func hashOfEnds(name []byte) uint64 {
	const golden = 0x9e3779b97f4a7c15
	var ends uint64
	switch n := len(name); {
	case n >= 8:
		ends = bits.RotateLeft64(binary.LittleEndian.Uint64(name)*golden, 32) ^ binary.LittleEndian.Uint64(name[n-8:])
	case n >= 4:
		ends = uint64(binary.LittleEndian.Uint32(name))<<32 | uint64(binary.LittleEndian.Uint32(name[n-4:]))
	case n > 0:
		ends = uint64(name[0])<<16 | uint64(name[n/2])<<8 | uint64(name[n-1])
	}
	return (ends ^ ends>>29 + uint64(len(name))) * golden
}
