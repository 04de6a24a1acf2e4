package mapping

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// keySet packs distinct byte strings. A new one is written in place, after
// packed, and then committed.
type keySet struct {
	packed []byte
	ends   []uint32
	// slots is an open-addressed table, empty while there are few keys. A slot
	// holds half of a key's hash above its index plus one.
	slots []uint64
	spare []uint64
}

const (
	// fewKeys is how many keys are cheaper to compare than to hash.
	fewKeys = 8
	// maxKeptBuffer bounds the memory that a keySet holds between uses.
	maxKeptBuffer = 1 << 20
)

var hashSeed = maphash.MakeSeed()

// commit takes s.packed with one key appended, and keeps the key if it is new.
func (s *keySet) commit(extended []byte) {
	key := extended[len(s.packed):]
	s.packed = extended[:len(s.packed)]
	if len(s.ends) < fewKeys {
		for i := range s.ends {
			if bytes.Equal(s.at(i), key) {
				return
			}
		}
	} else if !s.insert(key) {
		return
	}
	s.packed = extended
	s.ends = append(s.ends, uint32(len(extended)))
}

func (s *keySet) at(i int) []byte {
	if i == 0 {
		return s.packed[:s.ends[0]]
	}
	return s.packed[s.ends[i-1]:s.ends[i]]
}

// insert files key under the next index, unless it is there already.
func (s *keySet) insert(key []byte) bool {
	if 2*len(s.ends) >= len(s.slots) {
		s.grow()
	}
	hash, mask := maphash.Bytes(hashSeed, key)>>32, uint64(len(s.slots)-1)
	for i := hash & mask; ; i = (i + 1) & mask {
		switch slot := s.slots[i]; {
		case slot == 0:
			s.slots[i] = hash<<32 | uint64(len(s.ends)+1)
			return true
		case slot>>32 == hash && bytes.Equal(s.at(int(uint32(slot))-1), key):
			return false
		}
	}
}

func (s *keySet) grow() {
	old := s.slots
	if len(old) == 0 {
		for i := range s.ends {
			old = append(old, maphash.Bytes(hashSeed, s.at(i))>>32<<32|uint64(i+1))
		}
	}
	size := max(8*fewKeys, 4*len(s.slots))
	s.slots, s.spare = slices.Grow(s.spare[:0], size)[:size], old
	clear(s.slots)
	mask := uint64(size - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32 & mask
		for s.slots[i] != 0 {
			i = (i + 1) & mask
		}
		s.slots[i] = slot
	}
}

// take returns a copy of the keys and empties the set.
func (s *keySet) take() Keys {
	if len(s.ends) == 0 {
		return Keys{}
	}
	keys := Keys{string(s.packed), slices.Clone(s.ends)}
	s.packed, s.ends, s.slots = s.packed[:0], s.ends[:0], s.slots[:0]
	if cap(s.packed)+8*cap(s.slots) > maxKeptBuffer {
		*s = keySet{}
	}
	return keys
}
