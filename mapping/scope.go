package mapping

import (
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// scope gives meaning to a rule's names for one selection of one table.
type scope struct {
	rule      *Rule
	selection *rows.Selection
	captured  []string
	// looked names the lookup's columns that keys use. Their slots follow the selection's.
	looked []string
}

// source is where a name's value comes from.
type source struct {
	// column has no Kind if its type is not known.
	column schema.Column
	// slot is the value's place in a row, or one of the constants below.
	slot int
	// text is the value in a fixedSlot.
	text string
}

const (
	unknownSlot = -1 - iota
	fixedSlot
	starSlot
)

func (r *Rule) scope(selection *rows.Selection) *scope {
	s := &scope{rule: r, selection: selection, captured: r.table.captured(selection.Table.Name, r.anyCase)}
	if r.Lookup == nil {
		return s
	}
	for _, name := range r.KeyColumns() {
		// A lookup that could not be described is taken to supply what the table does not.
		if findColumn(r.described.Columns, name).Name != "" || r.described.Columns == nil && s.inRow(name).column.Kind == "" {
			s.looked = append(s.looked, name)
		}
	}
	return s
}

// inRow resolves a name to a part of the table's name or to a column of the table.
func (s *scope) inRow(name string) source {
	if i := indexFold(s.rule.table.captures, name); i >= 0 {
		return source{column: schema.Column{Name: name, Kind: schema.Text}, slot: fixedSlot, text: s.captured[i]}
	}
	for _, table := range []*schema.Table{s.selection.Table, s.rule.typical} {
		if table == nil {
			continue
		}
		for _, columns := range [][]schema.Column{table.Columns, table.Former} {
			if column := findColumn(columns, name); column.Name != "" {
				return source{column: column, slot: s.selection.Slot(name)}
			}
		}
	}
	return source{slot: unknownSlot}
}

// inKey resolves a name that may also be a column of the lookup.
func (s *scope) inKey(name string) source {
	if i := indexFold(s.looked, name); i >= 0 {
		column := findColumn(s.rule.described.Columns, name)
		if column.Kind == schema.Integer {
			column.Type = "bigint" // it may have been widened since it was described
		}
		return source{column: column, slot: len(s.selection.Columns) + i}
	}
	return s.inRow(name)
}

// findColumn returns the zero Column if there is none of that name.
func findColumn(columns []schema.Column, name string) schema.Column {
	if i := slices.IndexFunc(columns, func(c schema.Column) bool { return strings.EqualFold(c.Name, name) }); i >= 0 {
		return columns[i]
	}
	return schema.Column{}
}

// value reads a source in a row.
func (s source) value(row []rows.Value) rows.Value {
	if s.slot == fixedSlot {
		return rows.Value{State: rows.Known, Text: []byte(s.text)}
	}
	return valueAt(row, s.slot)
}

// valueAt treats every value that the row lacks as unknown.
func valueAt(row []rows.Value, slot int) rows.Value {
	if uint(slot) < uint(len(row)) {
		return row[slot]
	}
	return rows.Value{}
}

// columnNames leaves out the columns that the server hides.
func columnNames(columns []schema.Column) []string {
	var names []string
	for _, column := range columns {
		if column.Name != "" {
			names = append(names, column.Name)
		}
	}
	return names
}
