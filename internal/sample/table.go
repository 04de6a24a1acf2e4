package sample

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

// Table reads some columns of one table.
type Table struct {
	Selection *rows.Selection

	reader *Reader
	keys   []schema.UniqueKey
	// identity holds the columns that find a row again. If ordered, they are a unique key.
	identity []schema.Column
	ordered  bool
}

// Row holds a value for each of the selection's columns.
type Row struct {
	Values   []rows.Value
	identity [][]byte
}

// Walk passes every row to use, in pages of that size, each read by a statement of its own.
func (t *Table) Walk(ctx context.Context, size int, use func([]Row) error) error {
	for clause, read := t.order(), 0; ; {
		query := fmt.Sprintf("%s %s LIMIT %d", t.selectFrom(), clause, size)
		if !t.ordered {
			query += fmt.Sprint(" OFFSET ", read)
		}
		page, err := t.read(ctx, query)
		if err == nil {
			err = use(page)
		}
		if err != nil || len(page) < size {
			return err
		}
		if read += size; t.ordered {
			clause = "WHERE " + t.after(page[size-1]) + " " + t.order()
		}
	}
}

// Reread returns the rows as they are now, without those that have gone.
func (t *Table) Reread(ctx context.Context, known []Row) ([]Row, error) {
	const perStatement, mostRows = 500, 100_000
	var found []Row
	for chunk := range slices.Chunk(known, perStatement) {
		conditions := make([]string, len(chunk))
		for i, row := range chunk {
			conditions[i] = equals(t.identity, row.identity)
		}
		page, err := t.read(ctx, fmt.Sprintf("%s WHERE %s LIMIT %d", t.selectFrom(), strings.Join(conditions, " OR "), mostRows))
		if err != nil {
			return nil, err
		}
		found = append(found, page...)
	}
	return found, nil
}

// Find returns the row that the known values name through a unique key, or nil.
// There is a value for each of the table's columns, spelled as in the binlog.
func (t *Table) Find(ctx context.Context, values []rows.Value) (*Row, error) {
	table := t.Selection.Table
	for _, key := range t.keys {
		columns := table.ColumnsOf(key)
		var terms []string
		for _, column := range columns {
			if value := values[table.ColumnIndex(column.Name)]; value.State == rows.Known {
				terms = append(terms, mysqlconn.Quote(column.Name)+" = "+spelledLiteral(column, value.Text, t.reader.location))
			}
		}
		if columns == nil || len(terms) < len(columns) {
			continue
		}
		found, err := t.read(ctx, t.selectFrom()+" WHERE "+strings.Join(terms, " AND ")+" LIMIT 1")
		if len(found) == 0 {
			return nil, err
		}
		return &found[0], nil
	}
	return nil, nil
}

func equals(columns []schema.Column, values [][]byte) string {
	terms := []string{"TRUE"}
	for i, column := range columns {
		terms = append(terms, mysqlconn.Quote(column.Name)+" <=> "+literal(column, values[i]))
	}
	return strings.Join(terms, " AND ")
}

// after spells (a, b) > (x, y) out, since servers do not seek by a row comparison.
func (t *Table) after(row Row) string {
	terms := make([]string, len(t.identity))
	for i, column := range t.identity {
		terms[i] = equals(t.identity[:i], row.identity) + " AND " + mysqlconn.Quote(column.Name) + " > " + literal(column, row.identity[i])
	}
	return strings.Join(terms, " OR ")
}

func (t *Table) order() string {
	if !t.ordered {
		return ""
	}
	names := make([]string, len(t.identity))
	for i, column := range t.identity {
		names[i] = "t." + mysqlconn.Quote(column.Name)
	}
	return "ORDER BY " + strings.Join(names, ", ")
}

func (t *Table) name() string { return t.Selection.Table.Name.Quoted() + " AS t" }

// selectFrom names its columns by number, so that it can be a derived table.
func (t *Table) selectFrom() string {
	list := []string{"1"}
	for _, i := range t.Selection.Columns {
		list = append(list, mysqlconn.Quote(t.Selection.Table.Columns[i].Name))
	}
	for _, column := range t.identity {
		list = append(list, comparand(column))
	}
	for i := range list {
		list[i] += fmt.Sprint(" AS c", i)
	}
	return "SELECT " + strings.Join(list, ", ") + " FROM " + t.name()
}

func (t *Table) read(ctx context.Context, query string) (found []Row, err error) {
	defer func() {
		if err != nil {
			found, err = nil, fmt.Errorf("read rows of %s: %w", t.Selection.Table.Name, err)
		}
	}()
	result, err := t.reader.db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	width := len(t.Selection.Columns)
	for result.Next() {
		cells, targets := make([][]byte, width+len(t.identity)), []any{new(int)}
		for i := range cells {
			targets = append(targets, &cells[i])
		}
		if err := result.Scan(targets...); err != nil {
			return nil, err
		}
		row := Row{make([]rows.Value, width), cells[width:]}
		for slot, i := range t.Selection.Columns {
			row.Values[slot] = rows.Spell(t.Selection.Table.Columns[i], cells[slot], t.reader.location)
		}
		found = append(found, row)
	}
	return found, result.Err()
}
