package rows

import (
	"bytes"
	"encoding/hex"
	"math/bits"
	"net/netip"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/canal/charset"
	"invalidator/canal/schema"
)

// A speller appends the text of a logged value, or reports that it has none.
// raw has the size that the column's field calls for.
type speller func(dst, raw []byte) ([]byte, bool)

func newSpeller(f field, c schema.Column, loc *time.Location) speller {
	switch c.Kind {
	case schema.Integer:
		if c.Unsigned {
			return spellUnsigned
		}
		return spellSigned
	case schema.Bit:
		return spellBit
	case schema.Decimal:
		return func(dst, raw []byte) ([]byte, bool) { return appendDecimal(dst, raw, f.length, f.scale) }
	case schema.Float:
		return func(dst, raw []byte) ([]byte, bool) { return appendFloat(dst, readFloat(raw), c) }
	case schema.Year:
		return spellYear
	case schema.Date, schema.Time, schema.DateTime, schema.Timestamp:
		return temporalSpeller(f, loc)
	case schema.Enum:
		return exactLabels(c, enumSpeller(c.Labels))
	case schema.Set:
		return exactLabels(c, setSpeller(c.Labels))
	case schema.UUID:
		return addressSpeller(f.length, appendUUID)
	case schema.Inet4:
		return addressSpeller(f.length, appendInet4)
	case schema.Inet6:
		return addressSpeller(f.length, appendInet6)
	default:
		return stringSpeller(f, charsetOf(c))
	}
}

// stringSpeller undoes what the binlog does to strings. It drops the padding of
// both CHAR and BINARY, whereas SELECT drops only that of CHAR.
func stringSpeller(f field, charsetName string) speller {
	convert := charset.ByName(charsetName).AppendUTF8
	switch {
	case f.code == mysql.MYSQL_TYPE_JSON:
		return appendJSON
	case f.compressed:
		return func(dst, raw []byte) ([]byte, bool) {
			if text, ok := inflate(raw); ok {
				return convert(dst, text)
			}
			return dst, false
		}
	case f.code != mysql.MYSQL_TYPE_STRING:
		return convert
	case charsetName == "binary":
		return func(dst, raw []byte) ([]byte, bool) {
			return append(append(dst, raw...), make([]byte, max(f.length-len(raw), 0))...), true
		}
	default:
		return func(dst, raw []byte) ([]byte, bool) {
			out, ok := convert(dst, raw)
			return out[:len(dst)+len(bytes.TrimRight(out[len(dst):], " "))], ok
		}
	}
}

// exactLabels gives no text for a label that the server may have garbled.
func exactLabels(c schema.Column, spell speller) speller {
	if !c.LossyLabels {
		return spell
	}
	return func(dst, raw []byte) ([]byte, bool) {
		out, ok := spell(dst, raw)
		if !ok || bytes.ContainsRune(out[len(dst):], '?') {
			return dst, false
		}
		return out, true
	}
}

// enumSpeller counts labels from 1. Index 0 is the empty string that stands for an invalid value.
func enumSpeller(labels []string) speller {
	return func(dst, raw []byte) ([]byte, bool) {
		index := littleEndian(raw)
		if index == 0 || index > uint64(len(labels)) {
			return dst, index == 0
		}
		return append(dst, labels[index-1]...), true
	}
}

func setSpeller(labels []string) speller {
	return func(dst, raw []byte) ([]byte, bool) {
		members, start := littleEndian(raw), len(dst)
		if bits.Len64(members) > len(labels) {
			return dst, false
		}
		for ; members != 0; members &= members - 1 {
			if len(dst) > start {
				dst = append(dst, ',')
			}
			dst = append(dst, labels[bits.TrailingZeros64(members)]...)
		}
		return dst, true
	}
}

// addressSpeller restores the zero bytes that the binlog drops from the end.
func addressSpeller(size int, appendText func([]byte, [16]byte) []byte) speller {
	return func(dst, raw []byte) ([]byte, bool) {
		var whole [16]byte
		copy(whole[:], raw)
		return appendText(dst, whole), len(raw) <= size
	}
}

func appendUUID(dst []byte, id [16]byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

func appendInet4(dst []byte, address [16]byte) []byte {
	return netip.AddrFrom4([4]byte(address[:])).AppendTo(dst)
}

// appendInet6 departs from netip as MariaDB does: it shortens even a single
// zero group, and writes an IPv4-compatible address with dots.
func appendInet6(dst []byte, address [16]byte) []byte {
	const groups = 8
	group := func(i int) uint64 { return bigEndian(address[2*i : 2*i+2]) }
	gap, gapSize := groups, 0
	for i, run := 0, 0; i < groups; i++ {
		if run++; group(i) != 0 {
			run = 0
		} else if run > gapSize {
			gap, gapSize = i+1-run, run
		}
	}
	dotted := gap == 0 && (gapSize == 6 || gapSize == 5 && group(5) == 0xFFFF)
	for i := 0; i < groups; i++ {
		if i == gap {
			dst = append(dst, "::"...)
			i += gapSize - 1
			continue
		}
		if i > 0 && i != gap+gapSize {
			dst = append(dst, ':')
		}
		if dotted && i == 6 {
			return netip.AddrFrom4([4]byte(address[12:])).AppendTo(dst)
		}
		dst = strconv.AppendUint(dst, group(i), 16)
	}
	return dst
}
