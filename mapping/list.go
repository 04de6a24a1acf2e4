package mapping

import (
	"encoding/binary"
	"iter"
)

// list packs byte strings, each after its length, into a comparable value.
type list string

func listOf(items ...string) list {
	var packed []byte
	for _, item := range items {
		packed = appendItem(packed, item)
	}
	return list(packed)
}

func appendItem[T string | []byte](packed []byte, item T) []byte {
	return append(binary.BigEndian.AppendUint32(packed, uint32(len(item))), item...)
}

// cut splits off the first item. An empty list gives an empty one.
func (l list) cut() (item string, rest list) {
	if l == "" {
		return "", ""
	}
	end := 4 + int(binary.BigEndian.Uint32([]byte(l[:4])))
	return string(l[4:end]), l[end:]
}

func (l list) all() iter.Seq[string] {
	return func(yield func(string) bool) {
		for l := l; l != ""; {
			var item string
			if item, l = l.cut(); !yield(item) {
				return
			}
		}
	}
}
