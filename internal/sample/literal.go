package sample

import (
	"fmt"
	"regexp"
	"slices"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

var (
	// inexactKinds have values that do not find their own row again.
	inexactKinds = []schema.Kind{schema.Float, schema.JSON, schema.Spatial, schema.Vector}
	// ordinalKinds sort by their number, and would compare with text by their label.
	ordinalKinds = []schema.Kind{schema.Enum, schema.Set, schema.Bit, schema.Year}
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// comparableColumns returns those of the named columns that can stand in a condition.
func comparableColumns(table *schema.Table, names []string) []schema.Column {
	var columns []schema.Column
	for _, name := range names {
		if i := table.ColumnIndex(name); i >= 0 && !slices.Contains(inexactKinds, table.Columns[i].Kind) {
			columns = append(columns, table.Columns[i])
		}
	}
	return columns
}

// comparand selects a column in the form that literal takes.
func comparand(column schema.Column) string {
	if slices.Contains(ordinalKinds, column.Kind) {
		return mysqlconn.Quote(column.Name) + " + 0"
	}
	return mysqlconn.Quote(column.Name)
}

// literal writes a value so that it compares as the column sorts. Whatever is
// not a plain number is written in hex, so it can only ever be a value.
func literal(column schema.Column, value []byte) string {
	numeric := column.Kind == schema.Integer || column.Kind == schema.Decimal || slices.Contains(ordinalKinds, column.Kind)
	switch {
	case value == nil:
		return "NULL"
	case numeric && plainNumber.Match(value):
		return string(value)
	case column.Kind == schema.Binary:
		return fmt.Sprintf("x'%x'", value)
	default:
		return fmt.Sprintf("_utf8mb4 x'%x'", value)
	}
}
