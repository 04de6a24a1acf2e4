// Package mapping reads the rules file and maps row changes to invalidations.
// It does no I/O.
package mapping

import (
	"iter"
	"unsafe"
)

// Invalidation is what one rule asks of a cache for a run of changes. It is
// never modified once made, so copies share their keys and operations.
type Invalidation struct {
	// Rule is the rule's name.
	Rule string
	// Cache is the cache's name, or empty for all of them.
	Cache string
	// Secret asks that keys be masked wherever people read them.
	Secret bool
	// Final marks the last delete of these keys, at which a tag's members are unlisted.
	Final bool
	// Keys are to be unlinked.
	Keys Keys
	// Ops are the other key forms, with every part known.
	Ops []Op
	// Sweeps are the key forms that hold a wildcard.
	Sweeps []Sweep
}

// Len counts the keys, operations and sweeps.
func (inv Invalidation) Len() int { return inv.Keys.Len() + len(inv.Ops) + len(inv.Sweeps) }

// Size is the memory that the invalidation takes, roughly, in bytes.
func (inv Invalidation) Size() int {
	size := int(unsafe.Sizeof(inv)) + inv.Keys.Size()
	for _, op := range inv.Ops {
		size += int(unsafe.Sizeof(op)) + len(op.Key) + len(op.Arg)
	}
	for _, sweep := range inv.Sweeps {
		size += int(unsafe.Sizeof(sweep)) + len(sweep.Key.encoded) + len(sweep.Arg.encoded)
	}
	return size
}

// Form is what is done to a key.
type Form string

// The key forms, with the meaning of an Op's Arg in each.
const (
	Unlink    Form = "unlink"  // in sweeps only; exact keys are in Invalidation.Keys
	Field     Form = "field"   // Arg is the hash field
	Tag       Form = "tag"     // Arg is the prefix that makes a member a key
	Incr      Form = "incr"    // no Arg
	Publish   Form = "publish" // Key is the channel and Arg the message
	FilterAdd Form = "filter"  // Key is the Bloom filter's name and Arg the value
)

// opForms are those that an Op can have. Stored work of any other is refused.
var opForms = []Form{Field, Tag, Incr, Publish, FilterAdd}

// Op is one key form other than a plain key. Key and Arg are bytes, not text.
type Op struct {
	Form Form
	Key  string
	Arg  string
}

// Sweep is an Op with wildcards: it stands for every key, and for Field every
// field, that matches.
type Sweep struct {
	Form Form
	Key  Pattern
	Arg  Pattern
	// Wider stands for every sweep that this key of the rule can produce, and may
	// replace them when too many are waiting. It is nil where the rule forbids that.
	Wider *Sweep
}

// Keys is a list of byte strings, packed so that millions of them cost the
// collector two objects.
type Keys struct {
	packed string
	ends   []uint32
}

// KeysOf packs a list of keys.
func KeysOf(keys ...string) Keys {
	if len(keys) == 0 {
		return Keys{}
	}
	var packed []byte
	ends := make([]uint32, len(keys))
	for i, key := range keys {
		packed = append(packed, key...)
		ends[i] = uint32(len(packed))
	}
	return Keys{string(packed), ends}
}

// Len counts the keys.
func (k Keys) Len() int { return len(k.ends) }

// Size is the memory that the keys take, in bytes.
func (k Keys) Size() int { return len(k.packed) + 4*len(k.ends) }

// At returns one key, without copying it.
func (k Keys) At(i int) string {
	if i == 0 {
		return k.packed[:k.ends[0]]
	}
	return k.packed[k.ends[i-1]:k.ends[i]]
}

// All yields the keys in order.
func (k Keys) All() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range k.ends {
			if !yield(k.At(i)) {
				return
			}
		}
	}
}
