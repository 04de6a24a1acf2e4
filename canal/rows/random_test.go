package rows

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// random draws tables and rows, and encodes them as MySQL logs them.
type random struct{ *rand.Rand }

func newRandom(seed uint64) random { return random{rand.New(rand.NewPCG(seed, 0))} }

type randomColumn struct {
	code    byte
	meta    []byte
	numeric bool
	value   func() []byte
}

type randomTable struct {
	random
	columns []randomColumn
}

func little(n uint64, size int) []byte { return binary.LittleEndian.AppendUint64(nil, n)[:size] }
func big(n uint64, size int) []byte    { return binary.BigEndian.AppendUint64(nil, n)[8-size:] }

func counted(b []byte) []byte { return append(mysql.PutLengthEncodedInt(uint64(len(b))), b...) }

func (r random) letters(n int) []byte {
	text := make([]byte, n)
	for i := range text {
		text[i] = byte('a' + r.IntN(26))
	}
	return text
}

func (r random) prefixed(prefix, most int) func() []byte {
	return func() []byte {
		n := r.IntN(most + 1)
		return append(little(uint64(n), prefix), r.letters(n)...)
	}
}

func (r random) clock(hours uint64) uint64 {
	return r.Uint64N(hours)<<12 | r.Uint64N(60)<<6 | r.Uint64N(60)
}

func (r random) decimal(precision, scale int) []byte {
	whole := precision - scale
	var raw []byte
	for _, digits := range slices.Concat([]int{whole % 9}, slices.Repeat([]int{9}, whole/9+scale/9), []int{scale % 9}) {
		raw = append(raw, big(r.Uint64N(uint64(math.Pow10(r.IntN(digits+1)))), groupSizes[digits])...)
	}
	raw[0] ^= 0x80
	if r.IntN(2) == 0 {
		for i := range raw {
			raw[i] ^= 0xFF
		}
	}
	return raw
}

func (r random) column() randomColumn {
	integer := func(code byte, size int) randomColumn {
		return randomColumn{code, nil, true, func() []byte { return little(r.Uint64()>>r.IntN(64), size) }}
	}
	scale := r.IntN(7)
	fractionBytes := (scale + 1) / 2
	fraction := func() uint64 { return r.Uint64N(uint64(math.Pow10(scale))) * uint64(math.Pow10(scale%2)) }
	precision, bits, length, prefix := 1+r.IntN(65), 1+r.IntN(64), 4*(1+r.IntN(150)), 1+r.IntN(4)
	decimals, text := r.IntN(min(precision, 30)+1), r.prefixed(min(length/256+1, 2), length)
	choices := []randomColumn{
		integer(mysql.MYSQL_TYPE_TINY, 1), integer(mysql.MYSQL_TYPE_SHORT, 2), integer(mysql.MYSQL_TYPE_INT24, 3),
		integer(mysql.MYSQL_TYPE_LONG, 4), integer(mysql.MYSQL_TYPE_LONGLONG, 8),
		{mysql.MYSQL_TYPE_YEAR, nil, true, func() []byte { return little(1+r.Uint64N(255), 1) }},
		{mysql.MYSQL_TYPE_NEWDECIMAL, []byte{byte(precision), byte(decimals)}, true, func() []byte { return r.decimal(precision, decimals) }},
		{mysql.MYSQL_TYPE_DOUBLE, []byte{8}, true, func() []byte { return little(math.Float64bits(r.NormFloat64()*math.Pow10(r.IntN(60)-30)), 8) }},
		{mysql.MYSQL_TYPE_BIT, []byte{byte(bits % 8), byte(bits / 8)}, false, func() []byte { return big(r.Uint64()>>(64-bits), (bits+7)/8) }},
		{mysql.MYSQL_TYPE_DATE, nil, false, func() []byte { return little(r.Uint64N(10000)<<9|r.Uint64N(13)<<5|r.Uint64N(32), 3) }},
		{mysql.MYSQL_TYPE_TIME2, []byte{byte(scale)}, false, func() []byte {
			n := int64(r.clock(839)<<(8*fractionBytes)|fraction()) * (1 - 2*r.Int64N(2))
			return big(uint64(n+1<<(23+8*fractionBytes)), 3+fractionBytes)
		}},
		{mysql.MYSQL_TYPE_DATETIME2, []byte{byte(scale)}, false, func() []byte {
			n := 1<<39 | ((1000+r.Uint64N(9000))*13+1+r.Uint64N(12))<<22 | (1+r.Uint64N(28))<<17 | r.clock(24)
			return append(big(n, 5), big(fraction(), fractionBytes)...)
		}},
		{mysql.MYSQL_TYPE_TIMESTAMP2, []byte{byte(scale)}, false, func() []byte {
			return append(big(1+r.Uint64N(1<<31-1), 4), big(fraction(), fractionBytes)...)
		}},
		{mysql.MYSQL_TYPE_TIMESTAMP, nil, false, func() []byte { return little(r.Uint64N(1<<31), 4) }},
		{mysql.MYSQL_TYPE_VARCHAR, little(uint64(length), 2), false, text},
		{mysql.MYSQL_TYPE_STRING, []byte{mysql.MYSQL_TYPE_STRING ^ byte(length>>8<<4), byte(length)}, false, text},
		{mysql.MYSQL_TYPE_BLOB, []byte{byte(prefix)}, false, r.prefixed(prefix, 255)},
		{mysql.MYSQL_TYPE_JSON, []byte{4}, false, func() []byte {
			document := append([]byte{jsonString}, r.prefixed(1, 127)()...)
			return append(little(uint64(len(document)), 4), document...)
		}},
	}
	return choices[r.IntN(len(choices))]
}

func (r random) table(columns int) randomTable {
	table := randomTable{random: r}
	for range columns {
		table.columns = append(table.columns, r.column())
	}
	return table
}

var tableIDAndFlags = []byte{7, 0, 0, 0, 0, 0, 0, 0}

// tableMap encodes the table with full metadata, its text in utf8mb4.
func (t randomTable) tableMap() []byte {
	var codes, meta, names []byte
	numbers := 0
	for i, c := range t.columns {
		codes, meta = append(codes, c.code), append(meta, c.meta...)
		names = append(names, counted(fmt.Append(nil, "c", i))...)
		if c.numeric {
			numbers++
		}
	}
	return slices.Concat(tableIDAndFlags, []byte("\x04shop\x00\x01t\x00"), counted(codes), counted(meta), t.bitmap(len(codes), 1),
		[]byte{partSigns}, counted(t.bitmap(numbers, 0.5)), []byte{partDefaultCharset, 1, 45, partNames}, counted(names))
}

func (r random) bitmap(bits int, share float64) []byte {
	bitmap := make([]byte, (bits+7)/8)
	for i := range 8 * len(bitmap) {
		if r.Float64() < share {
			bitmap[i/8] |= 1 << (i % 8)
		}
	}
	return bitmap
}

// event encodes rows whose images hold about that share of the columns. An
// update leaves half of the values alone.
func (t randomTable) event(eventType replication.EventType, rows int, share float64) []byte {
	body := slices.Clone(tableIDAndFlags)
	if formats[eventType].extra {
		body = append(body, 5, 0, 1, 0, 0)
	}
	body = mysql.AppendLengthEncodedInteger(body, uint64(len(t.columns)))
	images := [][]byte{t.bitmap(len(t.columns), share)}
	if formats[eventType].op == Update {
		images = append(images, t.bitmap(len(t.columns), share))
	}
	images[0][0] |= 1
	body = append(body, slices.Concat(images...)...)
	for range rows {
		row := make([][]byte, len(t.columns))
		for _, present := range images {
			body = t.appendImage(body, row, present)
		}
	}
	return body
}

func (t randomTable) appendImage(body []byte, row [][]byte, present []byte) []byte {
	var logged []int
	for i := range t.columns {
		if hasBit(present, i) {
			logged = append(logged, i)
		}
	}
	nulls := t.bitmap(len(logged), 0.1)
	body = append(body, nulls...)
	for n, i := range logged {
		if row[i] == nil || t.IntN(2) == 0 {
			row[i] = t.columns[i].value()
		}
		if !hasBit(nulls, n) {
			body = append(body, row[i]...)
		}
	}
	return body
}
