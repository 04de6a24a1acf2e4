package charset

import (
	"bytes"
	"maps"
	"slices"
	"testing"
	"unicode/utf8"
)

func TestUnsureTextAppendsNothing(t *testing.T) {
	for _, c := range []struct{ name, text string }{
		{"klingon", "a"},
		{"ascii", "a\x80"},
		{"gbk", "a\xD6"},
		{"gbk", "\xD6 "},
		{"ucs2", "\xD8\x3D\xDE\x00"},
		{"utf16", "\x00a\xD8\x3D"},
		{"utf16le", "a"},
		{"utf32", "\x00\x11\x00\x00"},
	} {
		if got, ok := ByName(c.name).AppendUTF8([]byte("k:"), []byte(c.text)); ok || string(got) != "k:" {
			t.Errorf("%s %q = %q, %v", c.name, c.text, got, ok)
		}
	}
}

func TestUnknownCollation(t *testing.T) {
	for _, id := range []uint64{0, 17, 1024, 1 << 40} {
		if name := ByCollationID(id); name != "" {
			t.Errorf("collation %d is in %q", id, name)
		}
	}
}

func FuzzAppendUTF8(f *testing.F) {
	names := slices.Sorted(maps.Keys(charsets))
	for i := range names {
		f.Add(uint8(i), []byte("a\x8F\xB0\xA1\x81\x30\x81\x30"))
	}
	f.Fuzz(func(t *testing.T, which uint8, text []byte) {
		c := ByName(names[int(which)%len(names)])
		got, ok := c.AppendUTF8([]byte("k"), text)
		if got[0] != 'k' || !ok && len(got) != 1 || !utf8.Valid(got) && !bytes.Equal(got[1:], text) {
			t.Fatalf("%q became %q, %v", text, got, ok)
		}
	})
}
