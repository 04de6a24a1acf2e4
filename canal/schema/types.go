package schema

import (
	"cmp"
	"database/sql"
	"slices"
	"strings"
	"unicode/utf8"
)

var kinds = map[string]Kind{
	"tinyint": Integer, "smallint": Integer, "mediumint": Integer, "int": Integer, "bigint": Integer,
	"decimal": Decimal, "float": Float, "double": Float, "bit": Bit,
	"year": Year, "date": Date, "time": Time, "datetime": DateTime, "timestamp": Timestamp,
	"enum": Enum, "set": Set,
	"char": Text, "varchar": Text, "tinytext": Text, "text": Text, "mediumtext": Text, "longtext": Text,
	"binary": Binary, "varbinary": Binary, "tinyblob": Binary, "blob": Binary, "mediumblob": Binary, "longblob": Binary,
	"json": JSON, "vector": Vector, "uuid": UUID, "inet4": Inet4, "inet6": Inet6,
	"geometry": Spatial, "point": Spatial, "linestring": Spatial, "polygon": Spatial, "geometrycollection": Spatial,
	"multipoint": Spatial, "multilinestring": Spatial, "multipolygon": Spatial,
}

var typeAliases = map[string]string{
	"bool": "tinyint", "boolean": "tinyint", "int1": "tinyint", "int2": "smallint", "int3": "mediumint",
	"middleint": "mediumint", "int4": "int", "integer": "int", "int8": "bigint", "serial": "bigint",
	"dec": "decimal", "numeric": "decimal", "fixed": "decimal", "float4": "float", "float8": "double", "real": "double",
	"character": "char", "nchar": "char", "varcharacter": "varchar", "nvarchar": "varchar", "long": "mediumtext",
	"geomcollection": "geometrycollection",
}

// The sizes of TEXT and BLOB, ascending, and the bytes that each holds.
var (
	textTypes = []string{"tinytext", "text", "mediumtext", "longtext"}
	blobTypes = []string{"tinyblob", "blob", "mediumblob", "longblob"}
	blobBytes = []int64{1<<8 - 1, 1<<16 - 1, 1<<24 - 1, 1<<32 - 1}
)

// blobSize returns the bytes that a TEXT or BLOB holds, and 0 for other types.
func (c *Column) blobSize() int64 {
	if i := max(slices.Index(textTypes, c.Type), slices.Index(blobTypes, c.Type)); i >= 0 {
		return blobBytes[i]
	}
	return 0
}

// fitBlob makes the column the smallest TEXT or BLOB that holds so many bytes.
func (c *Column) fitBlob(bytes int64) {
	i, _ := slices.BinarySearch(blobBytes, min(bytes, slices.Max(blobBytes)))
	if c.Type, c.Length = textTypes[i], 0; c.Kind == Binary {
		c.Type = blobTypes[i]
	}
}

func (c *Column) hasCharset() bool { return c.Kind == Text || c.Kind == Enum || c.Kind == Set }

// dataType reads a type and its arguments. Text has a Charset only if the type implies one.
func (r *reader) dataType() Column {
	national := r.accept("national")
	written := strings.ToLower(r.identifier())
	c := Column{Type: cmp.Or(typeAliases[written], written), Nullable: true}
	switch {
	case written == "serial":
		c.Unsigned, c.AutoIncrement, c.Nullable = true, true, false
	case written == "real" && r.hasMode(modeRealAsFloat):
		c.Type = "float"
	case written == "long" && r.accept("varbinary"):
		c.Type = "mediumblob"
	case written == "json" && r.Server.MariaDB:
		c.Type, c.Charset, c.Collation = "longtext", "utf8mb4", "utf8mb4_bin"
	case c.Type == "char" && r.acceptAny("varying", "varchar", "varcharacter"):
		c.Type = "varchar"
	}
	if national || written == "nchar" || written == "nvarchar" {
		c.Charset = "utf8mb3"
	}
	r.accept("precision")
	if c.Kind = kinds[c.Type]; c.Kind == "" {
		r.fail()
	}
	if c.Kind == Enum || c.Kind == Set {
		c.Labels = r.labels()
	} else {
		r.typeSizes(&c)
	}
	for r.at("signed", "unsigned", "zerofill") {
		c.Unsigned = c.Unsigned || !r.at("signed") && c.Kind != Year
		r.next()
	}
	return c
}

func (r *reader) typeSizes(c *Column) {
	first, second := -1, -1
	if r.accept("(") {
		if first = r.number(); r.accept(",") {
			second = r.number()
		}
		r.expect(")")
	}
	switch {
	case c.Kind == Decimal:
		c.Length, c.Scale = cmp.Or(max(first, 0), 10), max(second, 0)
	case c.Kind == Float && second >= 0:
		c.Length, c.Scale = first, second
	case c.Kind == Float && first > 24:
		c.Type = "double"
	case c.Kind == Time, c.Kind == DateTime, c.Kind == Timestamp:
		c.Scale = max(first, 0)
	case first < 0 && (c.Kind == Bit || c.Type == "char" || c.Type == "binary"):
		c.Length = 1
	case c.Kind == Bit, c.Kind == Text, c.Kind == Binary:
		c.Length = max(first, 0)
	}
}

func (r *reader) labels() []string {
	var labels []string
	for r.expect("("); r.class == quotedText; r.accept(",") {
		label := r.take()
		if r.class == quotedText || strings.ContainsRune(label, utf8.RuneError) {
			r.fail()
		}
		labels = append(labels, strings.TrimRight(label, " "))
	}
	r.expect(")")
	return labels
}

// ColumnOf describes a column of a query's result, as far as the driver does:
// it has no labels, charset or string length.
func ColumnOf(t *sql.ColumnType) Column {
	name, unsigned := strings.CutPrefix(strings.ToLower(t.DatabaseTypeName()), "unsigned ")
	c := Column{Name: t.Name(), Kind: cmp.Or(kinds[name], Text), Type: name, Unsigned: unsigned}
	c.Nullable, _ = t.Nullable()
	precision, scale, _ := t.DecimalSize()
	switch c.Kind {
	case Decimal:
		c.Length, c.Scale = int(precision), int(scale)
	case Time, DateTime, Timestamp:
		c.Scale = min(int(scale), 6)
	case Enum, Set:
		c.Kind = Text
	}
	return c
}
