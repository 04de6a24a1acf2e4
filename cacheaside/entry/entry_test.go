package entry

import (
	"bytes"
	"errors"
	"testing"
	"time"
)

// The bytes are spelled out because clients in other languages depend on them.
const stored = "\xffCA\x01v0123456789abcdef\x00\x00\x00\x00\x00\x00\x01\x02payload"

func TestLayout(t *testing.T) {
	e := Entry{Kind: Value, Token: Token([]byte("0123456789abcdef")), FreshUntil: time.UnixMilli(0x102), Payload: []byte("payload")}
	if got := string(e.Encode()); got != stored {
		t.Errorf("Encode = %q", got)
	}
	if got := string(e.Stamp()); got != stored[:21] {
		t.Errorf("Stamp = %q", got)
	}
}

func TestDecodeRefusals(t *testing.T) {
	for data, want := range map[string]error{
		"":                        ErrForeign,
		`{"price": 4.9}`:          ErrForeign,
		stored[:headerSize-1]:     ErrUnreadable,
		"\xffCA\x02" + stored[4:]: ErrUnreadable,
		prefix + "?" + stored[5:]: ErrUnreadable,
	} {
		if _, err := Decode([]byte(data)); !errors.Is(err, want) {
			t.Errorf("Decode(%q) = %v, want %v", data, err, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(stored))
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := Decode(data)
		if err == nil && e.FreshUntil.UnixMilli() >= 0 && !bytes.Equal(e.Encode(), data) {
			t.Errorf("%q came back as %q", data, e.Encode())
		}
	})
}
