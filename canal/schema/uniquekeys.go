package schema

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"invalidator/internal/mysqlconn"
)

// UniqueKey is a primary or unique key.
type UniqueKey struct {
	// Name is "PRIMARY" for the primary key.
	Name    string
	Columns []string
}

// UniqueKeys returns each table's keys by table name: the primary key, then the
// others by name. Keys on an expression are left out.
func UniqueKeys(ctx context.Context, db *sql.DB, database string) (map[string][]UniqueKey, error) {
	tables := map[string][]UniqueKey{}
	err := mysqlconn.EachRow(ctx, db, func(row []string) {
		keys := tables[row[0]]
		if len(keys) == 0 || keys[len(keys)-1].Name != row[1] {
			keys = append(keys, UniqueKey{Name: row[1]})
		}
		keys[len(keys)-1].Columns = append(keys[len(keys)-1].Columns, row[2])
		tables[row[0]] = keys
	}, `SELECT TABLE_NAME, INDEX_NAME, COLUMN_NAME FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`, database)
	if err != nil {
		return nil, fmt.Errorf("list the keys of %s: %w", database, err)
	}
	for table, keys := range tables {
		tables[table] = slices.DeleteFunc(keys, func(key UniqueKey) bool { return slices.Contains(key.Columns, "") })
	}
	return tables, nil
}

// ColumnsOf returns the columns by which a key tells the table's current rows
// apart, or nil if one of them is hidden or not of an exact kind.
func (t *Table) ColumnsOf(key UniqueKey) []Column {
	var columns []Column
	for _, name := range key.Columns {
		i := t.ColumnIndex(name)
		if t.Versioned && (i < 0 || t.Columns[i].Generated == "row end") {
			continue // the server adds the end of a row's period to every unique key
		}
		if i < 0 || t.Columns[i].Kind == "" || !t.Columns[i].Kind.Exact() {
			return nil
		}
		columns = append(columns, t.Columns[i])
	}
	return columns
}
