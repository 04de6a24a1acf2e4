package rows

import (
	"slices"
	"unsafe"
)

// A buffer that an unusual event grew past this does not keep the memory.
const maxKeptBytes = 4 << 20

// Buffer holds changes and the memory that they point into. A reused Buffer
// decodes without allocating. The zero value is ready.
type Buffer struct {
	Changes []Change

	text   []byte
	values []Value
	words  []uint64
}

// Reset empties the buffer. Its changes, unless cloned, must no longer be used.
func (b *Buffer) Reset() {
	if b.Size() > maxKeptBytes {
		*b = Buffer{}
	}
	*b = Buffer{b.Changes[:0], b.text[:0], b.values[:0], b.words[:0]}
}

// Size returns the bytes that the changes take.
func (b *Buffer) Size() int {
	return len(b.Changes)*int(unsafe.Sizeof(Change{})) + len(b.values)*int(unsafe.Sizeof(Value{})) + len(b.text) + 8*len(b.words)
}

// carve takes n more elements of an arena, as they were left. When the arena
// moves, what was carved earlier stays valid in the old array.
func carve[T any](arena *[]T, n int) []T {
	start := len(*arena)
	if *arena == nil || start+n > cap(*arena) {
		*arena = slices.Grow(*arena, n+1)
	}
	*arena = (*arena)[:start+n]
	return (*arena)[start : start+n : start+n]
}

// spell stores the text of a logged value.
func (b *Buffer) spell(spell speller, raw []byte) Value {
	start := len(b.text)
	text, ok := spell(b.text, raw)
	if !ok {
		return Value{}
	}
	b.text = text
	return Value{State: Known, Text: text[start:len(text):len(text)]}
}

// Clone returns a change that outlives its Buffer.
func (c Change) Clone() Change {
	c.Before, c.After, c.Changed = cloneValues(c.Before), cloneValues(c.After), slices.Clone(c.Changed)
	return c
}

func cloneValues(values []Value) []Value {
	values = slices.Clone(values)
	for i := range values {
		values[i].Text = slices.Clone(values[i].Text)
	}
	return values
}
