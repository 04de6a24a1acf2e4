package mapping

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// Compressed is an invalidation that takes little memory while it waits. A
// rule's keys are much alike, so they shrink several times.
type Compressed struct {
	rest Invalidation
	// frame holds the length of each of count keys, and then their bytes.
	frame []byte
	count int
}

// These options are valid, so neither constructor fails.
var (
	compressor, _ = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(128<<10))
	expander, _   = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	plainBuffers  = sync.Pool{New: func() any { return new([]byte) }}
)

// Compress packs the invalidation's exact keys.
func (inv Invalidation) Compress() Compressed {
	buffer := plainBuffers.Get().(*[]byte)
	defer plainBuffers.Put(buffer)
	plain := (*buffer)[:0]
	for key := range inv.Keys.All() {
		plain = binary.AppendUvarint(plain, uint64(len(key)))
	}
	plain = append(plain, inv.Keys.packed...)
	*buffer = compressor.EncodeAll(plain, plain)
	c := Compressed{inv, bytes.Clone((*buffer)[len(plain):]), inv.Keys.Len()}
	c.rest.Keys = Keys{}
	return c
}

// Size is the memory that it takes, roughly, in bytes.
func (c Compressed) Size() int { return c.rest.Size() + len(c.frame) }

// Expand returns the invalidation as it was.
func (c Compressed) Expand() Invalidation {
	buffer := plainBuffers.Get().(*[]byte)
	defer plainBuffers.Put(buffer)
	plain, err := expander.DecodeAll(c.frame, (*buffer)[:0])
	if err != nil { // only damaged memory can cause it, and a restart repeats the work
		panic(fmt.Errorf("expand the keys of rule %q: %w", c.rest.Rule, err))
	}
	*buffer = plain
	ends, end := make([]uint32, c.count), uint32(0)
	for i := range ends {
		length, size := binary.Uvarint(plain)
		end += uint32(length)
		ends[i], plain = end, plain[size:]
	}
	if c.count > 0 {
		c.rest.Keys = Keys{string(plain), ends}
	}
	return c.rest
}
