package filters

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/mapping"
)

const pageRows = 1000

// scan reads the filter values of one table.
type scan struct {
	conn      *sql.Conn
	selection *rows.Selection
	location  *time.Location
	value     func(dst []byte, row []rows.Value) ([]byte, rows.State)
	add       func(values []string) error
	// row is the last one read.
	row []rows.Value
}

// scanTable passes to add, a page at a time, the value of every row that keeps
// that value throughout the call.
func scanTable(ctx context.Context, db *sql.DB, rule *mapping.Rule, table *schema.Table, location *time.Location, add func([]string) error) error {
	selection, err := selectColumns(table, rule.FilterColumns())
	if err != nil {
		return err
	}
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer mysqlconn.Discard(conn)
	if err := mysqlconn.ExecAll(ctx, conn, "SET time_zone = '+00:00'", "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED"); err != nil {
		return err
	}
	s := &scan{conn, selection, location, rule.FilterValue(selection), add, make([]rows.Value, len(selection.Columns))}
	return s.run(ctx)
}

func selectColumns(table *schema.Table, names []string) (*rows.Selection, error) {
	if table.Uncertain {
		return nil, errors.New("its layout is not known")
	}
	selection := &rows.Selection{Table: table}
	for _, name := range names {
		index := table.ColumnIndex(name)
		if index < 0 {
			return nil, fmt.Errorf("it has no column %q; change the filter's value", name)
		}
		selection.Columns = append(selection.Columns, index)
	}
	slices.Sort(selection.Columns)
	return selection, nil
}

func (s *scan) column(slot int) schema.Column {
	return s.selection.Table.Columns[s.selection.Columns[slot]]
}

func (s *scan) run(ctx context.Context) error {
	list := "1" // a value may be made of the table's name alone
	for slot := range s.row {
		list += ", " + mysqlconn.Quote(s.column(slot).Name)
	}
	from := "SELECT " + list + " FROM " + s.selection.Table.Name.Quoted()

	slot, err := s.pagingSlot(ctx)
	if err != nil {
		return err
	}
	if slot < 0 {
		// The LIMIT overrides any sql_select_limit, which would cut the result short.
		_, err := s.read(ctx, fmt.Sprintf("%s LIMIT %d", from, math.MaxInt64))
		return err
	}
	key, after := mysqlconn.Quote(s.column(slot).Name), ""
	for {
		count, err := s.read(ctx, fmt.Sprintf("%s %s ORDER BY %s LIMIT %d", from, after, key, pageRows))
		if err != nil || count < pageRows {
			return err
		}
		after = fmt.Sprintf("WHERE %s > "+literalFormat(s.column(slot)), key, s.row[slot].Text)
	}
}

// pagingSlot finds a column by which to read in short statements, or returns -1.
// It must be part of the value. Paging by any other key would miss a row that an
// update moves behind the scan, since an unchanged value is not added again.
func (s *scan) pagingSlot(ctx context.Context) (int, error) {
	const isWholeUniqueKey = `SELECT EXISTS (SELECT 1 FROM information_schema.STATISTICS
		WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND NON_UNIQUE = 0 AND INDEX_TYPE = 'BTREE'
		GROUP BY INDEX_NAME HAVING COUNT(*) = 1 AND MAX(COLUMN_NAME) = ? AND MAX(SUB_PART) IS NULL)`
	name := s.selection.Table.Name
	for slot := range s.row {
		column, unique := s.column(slot), false
		if column.Nullable || literalFormat(column) == "" {
			continue
		}
		err := s.conn.QueryRowContext(ctx, isWholeUniqueKey, name.Database, name.Table, column.Name).Scan(&unique)
		if err != nil || unique {
			return slot, err
		}
	}
	return -1, nil
}

// literalFormat writes a column's value so that it compares as the column sorts.
// It is empty where that is not certain.
func literalFormat(column schema.Column) string {
	switch {
	case column.Kind == schema.Integer:
		return "%s"
	case column.Kind == schema.Binary:
		return "x'%x'"
	case column.Kind == schema.Text && strings.HasPrefix(column.Charset, "utf8"):
		return "_utf8mb4 x'%x'"
	}
	return ""
}

// read adds the values of a query's rows, and counts the rows.
func (s *scan) read(ctx context.Context, query string) (count int, err error) {
	result, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return 0, err
	}
	defer result.Close()
	cells, targets := make([][]byte, len(s.row)), []any{new(int)}
	for slot := range cells {
		targets = append(targets, &cells[slot])
	}
	values := make([]string, 0, pageRows)
	for result.Next() {
		if err := result.Scan(targets...); err != nil {
			return 0, err
		}
		for slot, cell := range cells {
			s.row[slot] = rows.Spell(s.column(slot), cell, s.location)
		}
		switch value, state := s.value(nil, s.row); state {
		case rows.Known:
			values = append(values, string(value))
		case rows.Unknown:
			return 0, errors.New("a row's value cannot be spelled")
		}
		if count++; count%pageRows == 0 {
			if err := s.add(values); err != nil {
				return 0, err
			}
			values = values[:0]
		}
	}
	if err := result.Err(); err != nil {
		return 0, err
	}
	return count, s.add(values)
}
