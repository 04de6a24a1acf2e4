package lookup

import (
	"database/sql"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/mapping"
)

// result reads a union's rows, and spells the columns that keys use.
type result struct {
	*sql.Rows
	lookup  mapping.Lookup
	columns []schema.Column
	// places holds the index in columns of each of the lookup's, or -1.
	places []int

	targets []any
	branch  int
	raw     []sql.RawBytes
	row     []rows.Value
}

func newResult(from *sql.Rows, lookup mapping.Lookup) (*result, error) {
	columns, err := columnsOf(from)
	if err != nil {
		return nil, err
	}
	r := &result{Rows: from, lookup: lookup, columns: columns[1:], raw: make([]sql.RawBytes, len(columns)-1)}
	r.targets = append(r.targets, &r.branch)
	for i := range r.raw {
		r.targets = append(r.targets, &r.raw[i])
	}
	table := schema.Table{Columns: r.columns}
	for _, name := range lookup.Columns() {
		r.places = append(r.places, table.ColumnIndex(name))
	}
	r.row = make([]rows.Value, len(r.places))
	return r, nil
}

// read returns a row that lasts until the next, and the branch that found it.
func (r *result) read() (branch int, row []rows.Value, err error) {
	if err := r.Scan(r.targets...); err != nil {
		return 0, nil, err
	}
	for i, place := range r.places {
		if place >= 0 {
			r.row[i] = rows.Spell(r.columns[place], r.raw[place], r.lookup.Location())
		}
	}
	return r.branch, r.row, nil
}

func columnsOf(result *sql.Rows) ([]schema.Column, error) {
	types, err := result.ColumnTypes()
	columns := make([]schema.Column, len(types))
	for i, t := range types {
		columns[i] = schema.ColumnOf(t)
	}
	return columns, err
}
