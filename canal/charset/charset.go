// Package charset converts text in a MySQL or MariaDB charset to the bytes
// that the server would send a utf8mb4 client.
package charset

import (
	"slices"
	"sync"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

// Charset converts from one of the servers' charsets. It is safe for concurrent use.
type Charset struct {
	maxBytes   int
	collations []span

	// read is set for UCS-2, UTF-16 and UTF-32.
	read func(text []byte) (r rune, size int)

	// base and width are set for the charsets that are not Unicode. No base keeps state.
	base  transform.Transformer
	width func(text []byte) int

	load        sync.Once
	corrections []correction
	keepsASCII  bool
}

// ByName returns the charset that the servers call name, or nil.
func ByName(name string) *Charset {
	if name == "utf8" {
		name = "utf8mb3"
	}
	c := charsets[name]
	if c != nil && c.base != nil {
		c.load.Do(func() {
			c.corrections = parseCorrections(name)
			c.keepsASCII = len(c.corrections) == 0 || c.corrections[0].first >= utf8.RuneSelf
		})
	}
	return c
}

// MaxBytes returns the length of the charset's longest character.
func (c *Charset) MaxBytes() int { return c.maxBytes }

// AppendUTF8 appends src as the server would send it to a utf8mb4 client. It
// appends nothing and reports false where that is not sure: for a nil Charset,
// a faulty sequence, or a code that has no character.
func (c *Charset) AppendUTF8(dst, src []byte) ([]byte, bool) {
	var out []byte
	var ok bool
	switch {
	case c == nil:
	case c.read != nil:
		out, ok = c.appendWide(dst, src)
	case c.base != nil:
		out, ok = c.appendLegacy(dst, src)
	default:
		return append(dst, src...), true
	}
	if !ok {
		return dst, false
	}
	return out, true
}

func (c *Charset) appendLegacy(dst, src []byte) ([]byte, bool) {
	for len(src) > 0 {
		if c.keepsASCII && src[0] < utf8.RuneSelf {
			n := asciiPrefix(src)
			dst, src = append(dst, src[:n]...), src[n:]
			continue
		}
		n := c.width(src)
		if n > len(src) {
			return dst, false
		}
		r, ok := c.corrected(src[:n])
		if !ok {
			dst = slices.Grow(dst, utf8.UTFMax)
			r = c.standard(dst[len(dst):len(dst)+utf8.UTFMax], src[:n])
		}
		if r == unsure {
			return dst, false
		}
		dst, src = utf8.AppendRune(dst, r), src[n:]
	}
	return dst, true
}

// standard reads one character in the base encoding.
func (c *Charset) standard(scratch, char []byte) rune {
	written, _, err := c.base.Transform(scratch, char, true)
	r, size := utf8.DecodeRune(scratch[:written])
	if err != nil || r == utf8.RuneError || size != written {
		return unsure
	}
	return r
}

func asciiPrefix(text []byte) int {
	for i, b := range text {
		if b >= utf8.RuneSelf {
			return i
		}
	}
	return len(text)
}
