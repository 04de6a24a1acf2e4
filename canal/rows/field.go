package rows

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/canal/schema"
)

// MariaDB's codes for COMPRESSED columns.
const (
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
)

// field is a column as a TABLE_MAP event describes it.
type field struct {
	// code is the real type, so an ENUM or SET is not a STRING.
	code byte
	// A value takes size bytes, or starts with its length in prefix bytes.
	size, prefix int
	// length is a string's most bytes, a BIT's bits or a DECIMAL's precision.
	length, scale int
	nullable      bool
	compressed    bool

	// Whether the rest is sent depends on binlog_row_metadata.
	hasSign, unsigned bool
	charset           string
	name              string
	hasLabels         bool
	labels            []string
}

// fieldTypes gives each code's kind, SQL name and size, short of what its
// metadata adds. Strings are listed as binary; a charset makes them text.
var fieldTypes = map[byte]struct {
	kind schema.Kind
	name string
	size int
}{
	mysql.MYSQL_TYPE_TINY:       {schema.Integer, "tinyint", 1},
	mysql.MYSQL_TYPE_SHORT:      {schema.Integer, "smallint", 2},
	mysql.MYSQL_TYPE_INT24:      {schema.Integer, "mediumint", 3},
	mysql.MYSQL_TYPE_LONG:       {schema.Integer, "int", 4},
	mysql.MYSQL_TYPE_LONGLONG:   {schema.Integer, "bigint", 8},
	mysql.MYSQL_TYPE_NEWDECIMAL: {schema.Decimal, "decimal", 0},
	mysql.MYSQL_TYPE_FLOAT:      {schema.Float, "float", 4},
	mysql.MYSQL_TYPE_DOUBLE:     {schema.Float, "double", 8},
	mysql.MYSQL_TYPE_BIT:        {schema.Bit, "bit", 0},
	mysql.MYSQL_TYPE_YEAR:       {schema.Year, "year", 1},
	mysql.MYSQL_TYPE_DATE:       {schema.Date, "date", 3},
	mysql.MYSQL_TYPE_TIME:       {schema.Time, "time", 3},
	mysql.MYSQL_TYPE_TIME2:      {schema.Time, "time", 3},
	mysql.MYSQL_TYPE_DATETIME:   {schema.DateTime, "datetime", 8},
	mysql.MYSQL_TYPE_DATETIME2:  {schema.DateTime, "datetime", 5},
	mysql.MYSQL_TYPE_TIMESTAMP:  {schema.Timestamp, "timestamp", 4},
	mysql.MYSQL_TYPE_TIMESTAMP2: {schema.Timestamp, "timestamp", 4},
	mysql.MYSQL_TYPE_ENUM:       {schema.Enum, "enum", 0},
	mysql.MYSQL_TYPE_SET:        {schema.Set, "set", 0},
	mysql.MYSQL_TYPE_STRING:     {schema.Binary, "binary", 0},
	mysql.MYSQL_TYPE_VARCHAR:    {schema.Binary, "varbinary", 0},
	mysql.MYSQL_TYPE_BLOB:       {schema.Binary, "blob", 0},
	mysql.MYSQL_TYPE_JSON:       {schema.JSON, "json", 0},
	mysql.MYSQL_TYPE_GEOMETRY:   {schema.Spatial, "geometry", 0},
	mysql.MYSQL_TYPE_VECTOR:     {schema.Vector, "vector", 0},
}

func (f *field) kind() schema.Kind { return fieldTypes[f.code].kind }

// readField takes one column's share of the event's type metadata.
func readField(code byte, meta *cursor) (field, error) {
	f := field{code: code}
	switch code {
	case typeCompressedBlob:
		f.code, f.compressed = mysql.MYSQL_TYPE_BLOB, true
	case typeCompressedVarchar:
		f.code, f.compressed = mysql.MYSQL_TYPE_VARCHAR, true
	}
	f.size = fieldTypes[f.code].size
	valid := f.size > 0
	switch f.code {
	case mysql.MYSQL_TYPE_FLOAT, mysql.MYSQL_TYPE_DOUBLE:
		meta.take(1)
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		f.length, f.scale = meta.number(1), meta.number(1)
		if valid = f.length > 0 && f.scale <= f.length; valid {
			f.size = decimalSize(f.length, f.scale)
		}
	case mysql.MYSQL_TYPE_BIT:
		f.length = meta.number(1) + 8*meta.number(1)
		f.size = bitmapSize(f.length)
		valid = 1 <= f.size && f.size <= 8
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_DATETIME2, mysql.MYSQL_TYPE_TIMESTAMP2:
		f.scale = meta.number(1)
		f.size += fractionSize(f.scale)
		valid = f.scale <= maxTimeScale
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
		f.prefix = meta.number(1)
		valid = 1 <= f.prefix && f.prefix <= 4
	case mysql.MYSQL_TYPE_VARCHAR:
		f.setLength(meta.number(2))
		valid = true
	case mysql.MYSQL_TYPE_STRING:
		valid = f.readStringType(meta.number(1), meta.number(1))
	}
	if !valid {
		return f, fmt.Errorf("type %d, or its metadata, is not supported", code)
	}
	return f, nil
}

// readStringType tells CHAR from ENUM and SET. Two bits of the real type are
// borrowed, inverted, for the top of a CHAR's length.
func (f *field) readStringType(realType, length int) bool {
	const borrowed = 0x30
	f.code = byte(realType | borrowed)
	if f.code == mysql.MYSQL_TYPE_STRING {
		f.setLength(length | (^realType&borrowed)<<4)
		return true
	}
	f.size = length
	return (f.code == mysql.MYSQL_TYPE_ENUM || f.code == mysql.MYSQL_TYPE_SET) && 1 <= length && length <= 8
}

func (f *field) setLength(stored int) {
	f.length, f.prefix = stored, 1
	if stored > 255 {
		f.prefix = 2
	}
	if f.compressed {
		f.length-- // the byte that says how the value is compressed
	}
}
