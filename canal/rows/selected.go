package rows

import (
	"bytes"
	"strconv"
	"time"

	"invalidator/canal/schema"
)

// Spell returns the value that the binlog gives for what a SELECT returned,
// scanned into bytes, where nil is NULL. The session must be in utf8mb4 with
// time_zone '+00:00'; a TIMESTAMP is moved to loc. The text may share memory
// with selected.
func Spell(column schema.Column, selected []byte, loc *time.Location) Value {
	if selected == nil {
		return Value{State: Null}
	}
	text, ok := selected, true
	switch column.Kind {
	case schema.Integer, schema.Decimal:
		text = trimZeros(selected)
	case schema.Bit:
		text, ok = spellBit(nil, selected)
	case schema.Float: // The driver parses these, and prints them in its own way.
		bits := 64
		if column.Type == "float" {
			bits = 32
		}
		x, err := strconv.ParseFloat(string(selected), bits)
		text, ok = appendFloat(nil, x, column)
		ok = ok && err == nil
	case schema.Year: // Likewise.
		if string(selected) == "0" {
			text = []byte("0000")
		}
	case schema.Timestamp:
		text, ok = moveTimestamp(selected, loc)
	case schema.Text:
		if column.Type == "char" { // padded under PAD_CHAR_TO_FULL_LENGTH
			text = bytes.TrimRight(selected, " ")
		}
	}
	if !ok {
		return Value{}
	}
	return Value{State: Known, Text: text}
}

func moveTimestamp(utc []byte, loc *time.Location) ([]byte, bool) {
	if bytes.HasPrefix(utc, []byte("0000-")) {
		return utc, true
	}
	whole := min(len(utc), len(time.DateTime))
	t, err := time.Parse(time.DateTime, string(utc[:whole]))
	return append(t.In(loc).AppendFormat(nil, time.DateTime), utc[whole:]...), err == nil
}
