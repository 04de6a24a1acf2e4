package rows

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/canal/charset"
	"invalidator/canal/schema"
)

// Layout returns the layout with which to read the rows: known itself if it
// fits the event, else one built from the event's full metadata. It reports
// false rather than guess. known may be nil or uncertain.
func (m *TableMap) Layout(known *schema.Table) (*schema.Table, bool) {
	switch {
	case known != nil && !known.Uncertain && m.fits(known.Columns):
		return known, true
	case !m.named:
		return nil, false
	case known == nil:
		return m.build(&schema.Table{Name: m.name})
	default:
		return m.build(known)
	}
}

func (m *TableMap) fits(columns []schema.Column) bool {
	if len(columns) > len(m.fields) || !m.areHidden(m.fields[len(columns):]) {
		return false
	}
	for i, column := range columns {
		if !m.fields[i].fits(column) {
			return false
		}
	}
	return true
}

// areHidden reports whether these last columns can be ones that MariaDB adds
// unasked: a versioned table's period, then a hash for each long unique key.
// MySQL does not log the columns behind its functional indexes.
func (m *TableMap) areHidden(extra []field) bool {
	if !m.mariaDB {
		return len(extra) == 0
	}
	if len(extra) >= 2 && extra[0].canBePeriod("row_start") && extra[1].canBePeriod("row_end") {
		extra = extra[2:]
	}
	return !slices.ContainsFunc(extra, func(f field) bool { return !f.canBeHash() })
}

func (f *field) canBePeriod(name string) bool {
	return f.code == mysql.MYSQL_TYPE_TIMESTAMP2 && f.scale == maxTimeScale && (f.name == "" || f.name == name)
}

func (f *field) canBeHash() bool {
	return f.code == mysql.MYSQL_TYPE_LONGLONG && (f.name == "" || strings.HasPrefix(f.name, "DB_ROW_HASH_"))
}

// build takes from stale only what the event does not tell.
func (m *TableMap) build(stale *schema.Table) (*schema.Table, bool) {
	table := &schema.Table{Name: stale.Name, ForeignKeys: stale.ForeignKeys}
	for _, f := range m.fields {
		i := stale.ColumnIndex(f.name)
		switch {
		case m.mariaDB && f.isOldTemporal():
			return nil, false
		case i >= 0 && f.fits(stale.Columns[i]):
			table.Columns = append(table.Columns, stale.Columns[i])
		case m.mariaDB && f.canBeAddress():
			return nil, false
		default:
			table.Columns = append(table.Columns, f.column(f.charset))
		}
	}
	for _, column := range slices.Concat(stale.Former, stale.Columns) {
		if table.ColumnIndex(column.Name) < 0 {
			table.Former = append(table.Former, column)
		}
	}
	return table, true
}

// addressSizes holds the kinds that MariaDB logs as BINARY, with their lengths.
var addressSizes = map[schema.Kind]int{schema.UUID: 16, schema.Inet6: 16, schema.Inet4: 4}

func (f *field) canBeAddress() bool {
	return f.code == mysql.MYSQL_TYPE_STRING && f.canBeIn("binary") &&
		(f.length == addressSizes[schema.UUID] || f.length == addressSizes[schema.Inet4])
}

func (f *field) canBeIn(name string) bool {
	return f.charset == "" || charset.ByName(f.charset) == charset.ByName(name)
}

// fits reports whether nothing in the event contradicts the column.
func (f *field) fits(c schema.Column) bool {
	if c.Name == "" { // a column that the account may not see is only stepped over
		return !f.isOldTemporal()
	}
	if f.name != "" && !strings.EqualFold(f.name, c.Name) {
		return false
	}
	logged := f.column(charsetOf(c))
	sameType := logged.Kind == c.Kind && logged.Type == c.Type
	switch c.Kind {
	case schema.Integer:
		return sameType && (!f.hasSign || f.unsigned == c.Unsigned)
	case schema.Decimal, schema.Bit:
		return sameType && f.length == c.Length && f.scale == c.Scale
	case schema.Time, schema.DateTime, schema.Timestamp:
		return sameType && (f.scale == c.Scale || f.isOldTemporal() && c.Scale <= maxTimeScale)
	case schema.Enum, schema.Set:
		return sameType && f.size == labelsSize(c) && (!f.hasLabels || slices.Equal(f.labels, c.Labels))
	case schema.Text, schema.Binary:
		return logged.Type == c.Type && f.canBeIn(charsetOf(c)) && (f.code == mysql.MYSQL_TYPE_BLOB || logged.Length == c.Length)
	case schema.UUID, schema.Inet4, schema.Inet6:
		return f.canBeAddress() && f.length == addressSizes[c.Kind]
	case schema.JSON:
		return logged.Kind == c.Kind || logged.Type == "longtext" && f.canBeIn(charsetOf(c)) // as MariaDB stores it
	case schema.Vector:
		return logged.Kind == c.Kind || logged.Type == "varbinary" // likewise
	case schema.Spatial:
		return logged.Kind == c.Kind
	default:
		return sameType
	}
}

// charsetOf returns the charset in which a column's strings are logged.
func charsetOf(c schema.Column) string {
	switch {
	case c.Kind == schema.JSON && c.Charset == "":
		return "utf8mb4"
	case c.Kind == schema.Text || c.Kind == schema.JSON:
		return c.Charset
	default:
		return "binary"
	}
}

// labelsSize returns the bytes that a value of an ENUM or SET takes.
func labelsSize(c schema.Column) int {
	switch n := len(c.Labels); {
	case c.Kind == schema.Enum:
		return min(n/256+1, 2)
	case n > 32:
		return 8
	default:
		return bitmapSize(n)
	}
}

// column describes the field as a column whose strings are in that charset.
func (f *field) column(charsetName string) schema.Column {
	c := schema.Column{
		Name: f.name, Kind: f.kind(), Type: fieldTypes[f.code].name, Nullable: f.nullable,
		Unsigned: f.unsigned, Length: f.length, Scale: f.scale, Labels: f.labels,
	}
	if c.Kind == schema.Binary && charsetName != "binary" {
		c.Kind, c.Charset, c.Type = schema.Text, charsetName, textTypes[c.Type]
		if set := charset.ByName(charsetName); set != nil {
			c.Length /= set.MaxBytes()
		}
	}
	if f.code == mysql.MYSQL_TYPE_BLOB {
		c.Type = [...]string{1: "tiny", 3: "medium", 4: "long"}[f.prefix] + c.Type
	}
	return c
}

var textTypes = map[string]string{"binary": "char", "varbinary": "varchar", "blob": "text"}
