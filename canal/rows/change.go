// Package rows turns the binlog's row events into changes, decoding only the
// columns that someone asked for.
package rows

import (
	"slices"
	"time"

	"invalidator/canal/schema"
)

// State says whether a value could be read.
type State uint8

// A value is one of three things.
const (
	Unknown State = iota
	Null
	Known
)

// Value is one column of one row image.
type Value struct {
	State State `json:"state"`
	// Alike marks an unknown value that equals Text under its column's collation.
	Alike bool `json:"alike,omitempty"`
	// Text is a known value, spelled as a utf8mb4 client's SELECT returns it.
	Text []byte `json:"text,omitempty"`
}

// Selection names the columns that a run of changes carries. Every other
// column is unknown. It is never modified, so the pointer can key a cache.
type Selection struct {
	Table *schema.Table `json:"table"`
	// Columns are indexes into Table.Columns, ascending.
	Columns []int `json:"columns"`
	// Compare asks for Change.Changed.
	Compare bool `json:"compare,omitempty"`
}

// Slot returns the place of a column's value in a row image, or -1.
func (s *Selection) Slot(column string) int {
	return slices.Index(s.Columns, s.Table.ColumnIndex(column))
}

// Op is what happened to a row.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Widen stands for any change to any rows of the table. It has no images.
	Widen
)

// Change is one changed row or, where values are unknown, all rows that fit
// the known ones.
type Change struct {
	Selection *Selection `json:"-"`
	Op        Op         `json:"op"`
	// Before and After hold one value for each of Selection.Columns. An insert
	// has no Before and a delete no After.
	Before []Value `json:"before,omitempty"`
	After  []Value `json:"after,omitempty"`
	// Changed holds the columns that an update may have changed. Nil means all.
	Changed ColumnSet `json:"changed,omitempty"`
}

// WholeTable is the change that says: any row of this table may have changed.
func WholeTable(table *schema.Table) Change {
	return Change{Selection: &Selection{Table: table}, Op: Widen}
}

// ColumnSet is a bit for each index into Table.Columns.
type ColumnSet []uint64

// NewColumnSet returns an empty set for a table of that many columns.
func NewColumnSet(columns int) ColumnSet { return make(ColumnSet, (columns+63)/64) }

// Add puts a column in the set.
func (s ColumnSet) Add(column int) { s[column/64] |= 1 << (column % 64) }

// Has reports whether a column is in the set.
func (s ColumnSet) Has(column int) bool { return s[column/64]&(1<<(column%64)) != 0 }

// Intersects reports whether two sets of one table share a column.
func (s ColumnSet) Intersects(other ColumnSet) bool {
	for i, word := range s {
		if word&other[i] != 0 {
			return true
		}
	}
	return false
}

// Watcher says which rows are wanted. Its answers never change.
type Watcher interface {
	schema.Scope
	// Select returns the columns to decode for a watched table.
	Select(table *schema.Table) *Selection
	// Location is the zone in which TIMESTAMP values are spelled.
	Location() *time.Location
}
