package sample

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

var (
	// ordinalKinds sort by their number, and would compare with text by their label.
	ordinalKinds = []schema.Kind{schema.Enum, schema.Set, schema.Bit, schema.Year}
	plainNumber  = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
)

// comparableColumns returns those of the named columns that can stand in a condition.
func comparableColumns(table *schema.Table, names []string) []schema.Column {
	var columns []schema.Column
	for _, name := range names {
		if i := table.ColumnIndex(name); i >= 0 && table.Columns[i].Kind.Exact() {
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
		return textLiteral(value)
	}
}

func textLiteral(text []byte) string { return fmt.Sprintf("_utf8mb4 x'%x'", text) }

// spelledLiteral is literal for a value as the binlog spells it.
func spelledLiteral(column schema.Column, value []byte, location *time.Location) string {
	switch column.Kind {
	case schema.Enum, schema.Set: // a label may look like a number
		return textLiteral(value)
	case schema.Timestamp:
		if at, err := time.ParseInLocation(time.DateTime, string(value), location); err == nil {
			value = at.UTC().AppendFormat(nil, time.DateTime+".999999")
		}
	}
	return literal(column, value)
}
