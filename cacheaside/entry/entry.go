// Package entry is the format in which package cacheaside stores values in
// Redis. It lets other programs read them without importing the client.
//
// An entry is a header of 29 bytes followed by the payload:
//
//	offset  size  field
//	0       3     0xFF 'C' 'A'
//	3       1     version: 1
//	4       1     kind: 'v', 'n' or 'l'
//	5       16    token
//	21      8     fresh until: Unix milliseconds, big-endian
//
// A release that changes this layout takes a new version and goes on reading
// the earlier ones.
package entry

import (
	"encoding/binary"
	"errors"
	"time"
)

const (
	// prefix begins every entry that this release writes: magic, then version.
	prefix = magic + "\x01"
	// stampSize is the length of [Entry.Stamp].
	stampSize = len(prefix) + 1 + len(Token{})
	// headerSize is the number of bytes before the payload.
	headerSize = stampSize + 8

	// No UTF-8 text contains 0xFF, so text and JSON are never taken for entries.
	magic = "\xffCA"
)

var (
	// ErrForeign means that the bytes are not an entry: some other client
	// stored them, and they are their own payload.
	ErrForeign = errors.New("not a cacheaside entry")
	// ErrUnreadable means that the bytes begin as an entry does, but are cut
	// short or come from a later release.
	ErrUnreadable = errors.New("cacheaside entry is truncated or of an unknown version")
)

// Kind says what an entry stands for.
type Kind byte

const (
	// Value is a cached value, which may be empty. It stays a Value while it
	// is being refreshed.
	Value Kind = 'v'
	// NotFound records that the source had nothing for the key.
	NotFound Kind = 'n'
	// Lease marks a key that one reader is loading.
	Lease Kind = 'l'
)

// Token is a random number that names one lease, refresh or stored answer.
type Token [16]byte

// Entry is the content of one key.
type Entry struct {
	Kind  Kind
	Token Token
	// FreshUntil is when a Value becomes due for a refresh, or a NotFound
	// expires. It is the Unix epoch in a Lease.
	FreshUntil time.Time
	// Payload is what the loader returned. Only a Value has one.
	Payload []byte
}

// Decode parses the content of a key. The payload shares memory with stored.
// The error is [ErrForeign] or [ErrUnreadable].
func Decode(stored []byte) (Entry, error) {
	if len(stored) < len(magic) || string(stored[:len(magic)]) != magic {
		return Entry{}, ErrForeign
	}
	if len(stored) < headerSize || string(stored[:len(prefix)]) != prefix {
		return Entry{}, ErrUnreadable
	}
	kind := Kind(stored[len(prefix)])
	if kind != Value && kind != NotFound && kind != Lease {
		return Entry{}, ErrUnreadable
	}
	millis := int64(binary.BigEndian.Uint64(stored[stampSize:]))
	return Entry{
		Kind:       kind,
		Token:      Token(stored[len(prefix)+1 : stampSize]),
		FreshUntil: time.UnixMilli(millis),
		Payload:    stored[headerSize:],
	}, nil
}

// Encode returns the bytes to store. Every payload gets a header, so one that
// itself looks like an entry comes back from [Decode] unchanged.
func (e Entry) Encode() []byte {
	b := e.appendStamp(make([]byte, 0, headerSize+len(e.Payload)))
	b = binary.BigEndian.AppendUint64(b, uint64(max(0, e.FreshUntil.UnixMilli())))
	return append(b, e.Payload...)
}

// Stamp returns the encoded entry up to the end of its token. A writer that
// finds its stamp at the start of a key knows that the key was not deleted.
func (e Entry) Stamp() []byte {
	return e.appendStamp(make([]byte, 0, stampSize))
}

func (e Entry) appendStamp(b []byte) []byte {
	b = append(b, prefix...)
	b = append(b, byte(e.Kind))
	return append(b, e.Token[:]...)
}
