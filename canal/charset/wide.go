package charset

import (
	"encoding/binary"
	"unicode/utf16"
	"unicode/utf8"
)

// appendWide converts a charset whose codes are Unicode's own. Unlike the
// decoders of x/text it tells a stored U+FFFD from a faulty sequence.
func (c *Charset) appendWide(dst, src []byte) ([]byte, bool) {
	for len(src) > 0 {
		r, n := c.read(src)
		if !utf8.ValidRune(r) {
			return dst, false
		}
		dst, src = utf8.AppendRune(dst, r), src[n:]
	}
	return dst, true
}

func utf16Reader(order binary.ByteOrder, pairs bool) func([]byte) (rune, int) {
	return func(text []byte) (rune, int) {
		if len(text) < 2 {
			return unsure, 0
		}
		r := rune(order.Uint16(text))
		if pairs && len(text) >= 4 {
			if joined := utf16.DecodeRune(r, rune(order.Uint16(text[2:]))); joined != utf8.RuneError {
				return joined, 4
			}
		}
		return r, 2
	}
}

func readUTF32(text []byte) (rune, int) {
	if len(text) < 4 {
		return unsure, 0
	}
	return rune(binary.BigEndian.Uint32(text)), 4
}
