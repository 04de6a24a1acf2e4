package rows

import (
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

const maxTimeScale = 6

func fractionSize(scale int) int { return (scale + 1) / 2 }

// moment is a date, a time or both, as the servers allow them: any part may be
// zero, and a time may be negative or longer than a day.
type moment struct {
	negative                     bool
	year, month, day             uint64
	hour, minute, second, micros uint64
}

func (m moment) appendDate(dst []byte) []byte {
	dst = appendPadded(dst, m.year, 4)
	dst = appendPadded(append(dst, '-'), m.month, 2)
	return appendPadded(append(dst, '-'), m.day, 2)
}

func (m moment) appendTime(dst []byte, scale int) []byte {
	if m.negative {
		dst = append(dst, '-')
	}
	dst = appendPadded(dst, m.hour, 2)
	dst = appendPadded(append(dst, ':'), m.minute, 2)
	dst = appendPadded(append(dst, ':'), m.second, 2)
	if scale > 0 {
		dst = appendPadded(append(dst, '.'), m.micros/powersOfTen[maxTimeScale-scale], scale)
	}
	return dst
}

func (m moment) appendDateTime(dst []byte, scale int) []byte {
	return m.appendTime(append(m.appendDate(dst), ' '), scale)
}

func spellYear(dst, raw []byte) ([]byte, bool) {
	year := uint64(raw[0])
	if year != 0 {
		year += 1900
	}
	return appendPadded(dst, year, 4), true
}

func temporalSpeller(f field, loc *time.Location) speller {
	read := temporalReader(f, loc)
	appendText := moment.appendDateTime
	switch f.code {
	case mysql.MYSQL_TYPE_DATE:
		appendText = func(m moment, dst []byte, _ int) []byte { return m.appendDate(dst) }
	case mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_TIME2:
		appendText = moment.appendTime
	}
	return func(dst, raw []byte) ([]byte, bool) { return appendText(read(raw), dst, f.scale), true }
}

func temporalReader(f field, loc *time.Location) func(raw []byte) moment {
	switch f.code {
	case mysql.MYSQL_TYPE_DATE:
		return readDate
	case mysql.MYSQL_TYPE_TIME2:
		return readTime
	case mysql.MYSQL_TYPE_DATETIME2:
		return readDateTime
	case mysql.MYSQL_TYPE_TIMESTAMP2:
		return func(raw []byte) moment { return atSecond(bigEndian(raw[:4]), readMicros(raw[4:]), loc) }
	default:
		return oldTemporalReader(f, loc)
	}
}

func readDate(raw []byte) moment {
	n := littleEndian(raw)
	return moment{year: n >> 9, month: n >> 5 & 15, day: n & 31}
}

// readMicros reads a fraction of a second that has two digits in each byte.
func readMicros(raw []byte) uint64 { return bigEndian(raw) * powersOfTen[maxTimeScale-2*len(raw)] }

// readTime reads clock and fraction as one number, offset by half its range.
func readTime(raw []byte) moment {
	fraction := len(raw) - 3
	n, negative := magnitude(int64(bigEndian(raw)) - 1<<(8*len(raw)-1))
	m := unpackTime(n>>(8*fraction), n&(1<<(8*fraction)-1)*powersOfTen[maxTimeScale-2*fraction])
	m.negative = negative
	return m
}

func readDateTime(raw []byte) moment {
	const signBit = 1 << 39
	return unpackDateTime(bigEndian(raw[:5])&^signBit, readMicros(raw[5:]))
}

func unpackTime(n, micros uint64) moment {
	return moment{hour: n >> 12, minute: n >> 6 & 63, second: n & 63, micros: micros}
}

func unpackDateTime(n, micros uint64) moment {
	m := unpackTime(n&(1<<17-1), micros)
	m.year, m.month, m.day = n>>22/13, n>>22%13, n>>17&31
	return m
}

func magnitude(n int64) (size uint64, negative bool) { return uint64(max(n, -n)), n < 0 }

// atSecond places a TIMESTAMP in a zone. Zero is the zero date in every zone.
func atSecond(unix, micros uint64, loc *time.Location) moment {
	if unix == 0 && micros == 0 {
		return moment{}
	}
	t := time.Unix(int64(unix), 0).In(loc)
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return moment{false, uint64(year), uint64(month), uint64(day), uint64(hour), uint64(minute), uint64(second), micros}
}

// isEndOfTime reports whether a TIMESTAMP(6) is the last one, which is in 2038
// or, since MariaDB 11.5, in 2106.
func isEndOfTime(raw []byte) bool {
	return bigEndian(raw[:4])|1<<31 == 1<<32-1 && readMicros(raw[4:]) == 999_999
}
