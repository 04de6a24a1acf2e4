package rows

import (
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// isOldTemporal reports whether the field has a format from before MySQL 5.6.
// MariaDB gives those a fraction too, whose size the event does not tell.
func (f *field) isOldTemporal() bool {
	return f.code == mysql.MYSQL_TYPE_TIME || f.code == mysql.MYSQL_TYPE_DATETIME || f.code == mysql.MYSQL_TYPE_TIMESTAMP
}

// setOldScale completes such a field from its column.
func (f *field) setOldScale(scale int) {
	f.scale = scale
	switch f.code {
	case mysql.MYSQL_TYPE_TIME:
		f.size = [...]int{3, 4, 4, 5, 5, 5, 6}[scale]
	case mysql.MYSQL_TYPE_DATETIME:
		f.size = [...]int{8, 6, 6, 7, 7, 7, 8}[scale]
	default:
		f.size = 4 + fractionSize(scale)
	}
}

// oldTemporalReader reads values without a fraction as little-endian numbers,
// and those with one as big-endian counts of their smallest unit.
func oldTemporalReader(f field, loc *time.Location) func(raw []byte) moment {
	unit := powersOfTen[maxTimeScale-f.scale]
	switch {
	case f.code == mysql.MYSQL_TYPE_TIMESTAMP && f.scale == 0:
		return func(raw []byte) moment { return atSecond(littleEndian(raw), 0, loc) }
	case f.code == mysql.MYSQL_TYPE_TIMESTAMP:
		return func(raw []byte) moment { return atSecond(bigEndian(raw[:4]), bigEndian(raw[4:])*unit, loc) }
	case f.code == mysql.MYSQL_TYPE_TIME && f.scale == 0:
		return func(raw []byte) moment { return timeOfDigits(magnitude(signed(raw))) }
	case f.code == mysql.MYSQL_TYPE_TIME:
		const zero = 839 * 3600 * 1e6 // just past the longest TIME
		return func(raw []byte) moment { return timeOfMicros(magnitude(int64(bigEndian(raw)*unit) - zero)) }
	case f.scale == 0:
		return func(raw []byte) moment {
			n := littleEndian(raw)
			m := timeOfDigits(n%1e6, false)
			m.year, m.month, m.day = n/1e10, n/1e8%100, n/1e6%100
			return m
		}
	default:
		return func(raw []byte) moment {
			m := timeOfMicros(bigEndian(raw)*unit, false)
			days := m.hour / 24
			m.year, m.month, m.day, m.hour = days/32/13, days/32%13, days%32, m.hour%24
			return m
		}
	}
}

// timeOfDigits reads the decimal number hhmmss.
func timeOfDigits(n uint64, negative bool) moment {
	return moment{negative: negative, hour: n / 1e4, minute: n / 100 % 100, second: n % 100}
}

func timeOfMicros(n uint64, negative bool) moment {
	seconds := n / 1e6
	return moment{negative: negative, hour: seconds / 3600, minute: seconds / 60 % 60, second: seconds % 60, micros: n % 1e6}
}
