package rows

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// The types of value in MySQL's binary JSON.
const (
	jsonSmallObject = iota
	jsonLargeObject
	jsonSmallArray
	jsonLargeArray
	jsonLiteral
	jsonInt16
	jsonUint16
	jsonInt32
	jsonUint32
	jsonInt64
	jsonUint64
	jsonDouble
	jsonString
	jsonOpaque = 15
)

// MySQL nests documents 100 deep at most.
const maxJSONDepth = 128

// jsonSizes has the size of each type that has a fixed one.
var jsonSizes = [256]int{
	jsonLiteral: 1, jsonInt16: 2, jsonUint16: 2, jsonInt32: 4, jsonUint32: 4, jsonInt64: 8, jsonUint64: 8, jsonDouble: 8,
}

var jsonLiterals = [256]string{"null", "true", "false"}

// jsonWriter turns binary JSON into the text that MySQL prints.
type jsonWriter struct {
	out []byte
	// limit stops a document whose offsets lead to the same bytes again and again.
	limit int
}

func appendJSON(dst, raw []byte) ([]byte, bool) {
	if len(raw) == 0 {
		return append(dst, "null"...), true // what a lax INSERT leaves in a NOT NULL column
	}
	w := jsonWriter{out: dst, limit: len(dst) + 16*len(raw) + 64}
	ok := w.value(raw[0], raw[1:], 0)
	return w.out, ok
}

func (w *jsonWriter) value(kind byte, data []byte, depth int) (ok bool) {
	size := jsonSizes[kind]
	if len(data) < size || depth > maxJSONDepth || len(w.out) > w.limit {
		return false
	}
	switch kind {
	case jsonSmallObject, jsonSmallArray:
		return w.container(data, kind == jsonSmallObject, 2, depth)
	case jsonLargeObject, jsonLargeArray:
		return w.container(data, kind == jsonLargeObject, 4, depth)
	case jsonLiteral:
		w.out, ok = append(w.out, jsonLiterals[data[0]]...), jsonLiterals[data[0]] != ""
	case jsonInt16, jsonInt32, jsonInt64:
		w.out, ok = spellSigned(w.out, data[:size])
	case jsonUint16, jsonUint32, jsonUint64:
		w.out, ok = spellUnsigned(w.out, data[:size])
	case jsonDouble:
		start := len(w.out)
		if w.out, ok = appendDigits(w.out, readFloat(data[:size]), shortest); !bytes.ContainsAny(w.out[start:], ".e") {
			w.out = append(w.out, ".0"...)
		}
	case jsonString:
		data, ok = jsonBytes(data)
		w.quote(data)
	case jsonOpaque:
		return len(data) > 0 && w.opaque(data[0], data[1:])
	}
	return ok
}

// container reads a count, a size, an entry for each key and one for each
// value. An entry holds a small value itself, and otherwise an offset into data.
func (w *jsonWriter) container(data []byte, object bool, width, depth int) bool {
	values := cursor{rest: data}
	count := values.number(width)
	values.take(width)
	var keys cursor
	brackets := "[]"
	if object {
		keys.rest, brackets = values.take(count*(width+2)), "{}"
	}
	w.out = append(w.out, brackets[0])
	for i := range count {
		if i > 0 {
			w.out = append(w.out, ", "...)
		}
		body := cursor{rest: data}
		if object {
			key := body
			key.take(keys.number(width))
			w.quote(key.take(keys.number(2)))
			w.out, body.failed = append(w.out, ": "...), key.failed
		}
		kind, entry := byte(values.number(1)), values.take(width)
		if size := jsonSizes[kind]; size > 0 && size <= width {
			body.rest = entry
		} else {
			body.take(int(littleEndian(entry)))
		}
		if values.failed || body.failed || !w.value(kind, body.rest, depth+1) {
			return false
		}
	}
	w.out = append(w.out, brackets[1])
	return !values.failed
}

// jsonBytes reads a length of seven bits a byte, and that many bytes.
func jsonBytes(data []byte) ([]byte, bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, false
	}
	return data[n:][:length], true
}

func (w *jsonWriter) quote(text []byte) {
	const special, escapes = "\"\\\b\f\n\r\t", `"\bfnrt`
	out := append(w.out, '"')
	for i, b := range text {
		if b >= ' ' && b != '"' && b != '\\' {
			out = append(out, b)
		} else if n := strings.IndexByte(special, b); n >= 0 {
			out = append(out, '\\', escapes[n])
		} else {
			out = hex.AppendEncode(append(out, `\u00`...), text[i:i+1])
		}
	}
	w.out = append(out, '"')
}

// opaque writes a value of an SQL type that JSON lacks.
func (w *jsonWriter) opaque(code byte, data []byte) bool {
	data, ok := jsonBytes(data)
	if !ok {
		return false
	}
	switch code {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		c := cursor{rest: data}
		f, err := readField(code, &c)
		if ok = err == nil && len(c.rest) >= f.size; ok {
			w.out, ok = appendDecimal(w.out, c.rest, f.length, f.scale)
		}
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		if ok = len(data) == 8; ok {
			w.out = append(appendJSONMoment(append(w.out, '"'), code, signed(data)), '"')
		}
	default:
		w.out = append(appendJSONBase64(append(w.out, '"'), code, data), '"')
	}
	return ok
}

func appendJSONMoment(dst []byte, code byte, packed int64) []byte {
	n, negative := magnitude(packed)
	whole, micros := n>>24, n&(1<<24-1)
	switch code {
	case mysql.MYSQL_TYPE_DATE:
		return unpackDateTime(whole, micros).appendDate(dst)
	case mysql.MYSQL_TYPE_TIME:
		m := unpackTime(whole, micros)
		m.negative = negative
		return m.appendTime(dst, maxTimeScale)
	default:
		return unpackDateTime(whole, micros).appendDateTime(dst, maxTimeScale)
	}
}

func appendJSONBase64(dst []byte, code byte, data []byte) []byte {
	const bytesPerLine = 57
	dst = append(strconv.AppendUint(append(dst, "base64:type"...), uint64(code), 10), ':')
	for ; len(data) > bytesPerLine; data = data[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), `\n`...)
	}
	return base64.StdEncoding.AppendEncode(dst, data)
}
