package rows

import (
	"bytes"
	"io"
	"sync"

	"github.com/klauspost/compress/flate"
)

// No server sends a value or an event larger than this.
const maxInflated = 1 << 30

// inflater holds the decompressor's window, which is costly to allocate.
type inflater struct {
	source bytes.Reader
	reader io.ReadCloser
}

var inflaters = sync.Pool{New: func() any { return &inflater{reader: flate.NewReader(nil)} }}

// inflate reads MariaDB's form for compressed events and columns: a header
// byte, the original length, and a deflate stream with or without zlib's wrapper.
func inflate(packed []byte) ([]byte, bool) {
	const (
		methodBits, methodZlib = 0xF0, 0x80
		unwrapped, lengthBits  = 0x08, 0x07
		zlibHeaderSize         = 2
	)
	c := cursor{rest: packed}
	header := c.number(1)
	if header == 0 {
		return c.rest, true // empty, or stored as it is
	}
	size := bigEndian(c.take(header & lengthBits))
	if header&unwrapped == 0 {
		c.take(zlibHeaderSize)
	}
	if c.failed || header&methodBits != methodZlib || size > maxInflated {
		return nil, false
	}
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	in.source.Reset(c.rest)
	defer in.source.Reset(nil)
	if in.reader.(flate.Resetter).Reset(&in.source, nil) != nil {
		return nil, false
	}
	// Past a usual size, memory is taken for real data, not for the header's claim.
	out := bytes.NewBuffer(make([]byte, 0, min(size, 64<<10)+bytes.MinRead))
	n, err := out.ReadFrom(io.LimitReader(in.reader, int64(size)+1))
	return out.Bytes(), err == nil && uint64(n) == size
}
