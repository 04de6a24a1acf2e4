package rows

import "errors"

var errDamaged = errors.New("the event is cut short or malformed")

// cursor reads an event from the front. After a read past the end it is
// failed and gives only zeros, so a parser checks once, when it is done.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) more() bool { return len(c.rest) > 0 }

func (c *cursor) fail() { c.rest, c.failed = nil, true }

func (c *cursor) take(n int) []byte {
	if uint(n) > uint(len(c.rest)) {
		c.fail()
		return nil
	}
	taken := c.rest[:n]
	c.rest = c.rest[n:]
	return taken
}

// number reads a little-endian number of that many bytes.
func (c *cursor) number(size int) int { return int(littleEndian(c.take(size))) }

// packed reads the protocol's length-encoded number.
func (c *cursor) packed() int {
	switch first := c.number(1); first {
	case 0xFC:
		return c.number(2)
	case 0xFD:
		return c.number(3)
	case 0xFE:
		return c.number(8)
	default:
		return first
	}
}

// counted reads a packed length and that many bytes.
func (c *cursor) counted() []byte { return c.take(c.packed()) }

func littleEndian(b []byte) (n uint64) {
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

func bigEndian(b []byte) (n uint64) {
	for _, x := range b {
		n = n<<8 | uint64(x)
	}
	return n
}

// signed reads a little-endian number in two's complement.
func signed(b []byte) int64 {
	unused := 64 - 8*len(b)
	return int64(littleEndian(b)) << unused >> unused
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func hasBit(bitmap []byte, i int) bool { return bitmap[i>>3]&(1<<(i&7)) != 0 }
