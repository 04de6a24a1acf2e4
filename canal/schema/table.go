// Package schema knows each table's columns and foreign keys at one point of
// the binlog, and what a logged statement does to them.
package schema

import (
	"cmp"
	"slices"
	"strings"

	"invalidator/internal/mysqlconn"
)

// Name identifies a table or a view.
type Name struct {
	Database string `json:"database"`
	Table    string `json:"table"`
}

func (n Name) String() string { return n.Database + "." + n.Table }

// Quoted writes the name for a statement.
func (n Name) Quoted() string { return mysqlconn.Quote(n.Database) + "." + mysqlconn.Quote(n.Table) }

func (n Name) compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Database, other.Database), cmp.Compare(n.Table, other.Table))
}

// Kind groups the SQL types whose values are spelled alike.
type Kind string

// The kinds of column.
const (
	Integer   Kind = "integer"
	Decimal   Kind = "decimal"
	Float     Kind = "float"
	Bit       Kind = "bit"
	Year      Kind = "year"
	Date      Kind = "date"
	Time      Kind = "time"
	DateTime  Kind = "datetime"
	Timestamp Kind = "timestamp"
	Enum      Kind = "enum"
	Set       Kind = "set"
	Text      Kind = "text"
	Binary    Kind = "binary"
	JSON      Kind = "json"
	Spatial   Kind = "spatial"
	Vector    Kind = "vector"
	UUID      Kind = "uuid"
	Inet4     Kind = "inet4"
	Inet6     Kind = "inet6"
)

// Exact reports whether each value has one spelling, by which its row can be found again.
func (k Kind) Exact() bool { return k != Float && k != JSON && k != Spatial && k != Vector }

// Column holds what it takes to spell a value that the binlog sends bare.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Type is the type's name as information_schema gives it: "mediumint", "varchar".
	Type     string `json:"type"`
	Unsigned bool   `json:"unsigned,omitempty"`
	Nullable bool   `json:"nullable,omitempty"`
	// Length is the declared length of a string or BIT, or a DECIMAL's precision.
	Length int `json:"length,omitempty"`
	// Scale counts the digits after the point, of a DECIMAL or of seconds.
	Scale     int    `json:"scale,omitempty"`
	Charset   string `json:"charset,omitempty"`
	Collation string `json:"collation,omitempty"`
	// Labels are the members of an ENUM or SET, in UTF-8.
	Labels []string `json:"labels,omitempty"`
	// LossyLabels says that a "?" in a label may stand for another character:
	// servers describe their tables in a charset that has no emoji.
	LossyLabels bool `json:"lossy_labels,omitempty"`
	// Primary says that the column is part of the primary key.
	Primary       bool `json:"primary,omitempty"`
	AutoIncrement bool `json:"auto_increment,omitempty"`
	Invisible     bool `json:"invisible,omitempty"`
	// Generated is a generated column's expression, in a form meant for comparing.
	Generated string `json:"generated,omitempty"`
}

// Action is what a foreign key does to child rows. The zero value leaves them alone.
type Action string

// The actions that change child rows.
const (
	Cascade Action = "cascade"
	SetNull Action = "set null"
)

// ForeignKey ties Columns of the table that declares it to ParentColumns of Parent.
type ForeignKey struct {
	Name          string   `json:"name"`
	Columns       []string `json:"columns"`
	Parent        Name     `json:"parent"`
	ParentColumns []string `json:"parent_columns"`
	OnDelete      Action   `json:"on_delete,omitempty"`
	OnUpdate      Action   `json:"on_update,omitempty"`
}

// ChangesRows reports whether the key has an action.
func (k ForeignKey) ChangesRows() bool { return k.OnDelete != "" || k.OnUpdate != "" }

// Table is one layout of a table. It is never modified once it is shared, so
// the pointer identifies the layout.
type Table struct {
	Name Name `json:"name"`
	// Columns are in the order of the binlog's row images. One that the server
	// hides from the account is the zero Column, or is left out if it comes last.
	Columns []Column `json:"columns"`
	// Former holds dropped and renamed columns. A rule may still name one, and
	// its sweep must still match by type.
	Former      []Column     `json:"former,omitempty"`
	ForeignKeys []ForeignKey `json:"foreign_keys,omitempty"`
	// Collation is the default of new columns.
	Collation string `json:"collation,omitempty"`
	// Engine is in lower case.
	Engine string `json:"engine,omitempty"`
	// Versioned marks a system-versioned table, whose deletes are logged as updates.
	Versioned bool `json:"versioned,omitempty"`
	// Uncertain says that a statement may have changed the table in a way that
	// was not understood. Columns then serve to shape sweeps, never to read rows.
	Uncertain bool `json:"uncertain,omitempty"`
}

// ColumnIndex finds a column in any letter case, or returns -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// clone returns a table that may be modified, but for the lists inside its columns and keys.
func (t *Table) clone() *Table {
	next := *t
	next.Columns, next.ForeignKeys = slices.Clone(t.Columns), slices.Clone(t.ForeignKeys)
	return &next
}
