package mysqlconn

import (
	"context"
	"database/sql"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// EachRow visits a query's rows as text, with NULL as "". The slice is reused.
func EachRow(ctx context.Context, db Querier, visit func(row []string), query string, args ...any) error {
	return eachNamedRow(ctx, db, func(_, row []string) { visit(row) }, query, args)
}

// Records reads a small result by column name, as SHOW statements need, whose
// columns vary with the server. NULL reads as the empty string.
func Records(ctx context.Context, db Querier, query string, args ...any) (records []map[string]string, err error) {
	err = eachNamedRow(ctx, db, func(names, row []string) {
		record := make(map[string]string, len(names))
		for i, name := range names {
			record[name] = row[i]
		}
		records = append(records, record)
	}, query, args)
	return records, err
}

func eachNamedRow(ctx context.Context, db Querier, visit func(names, row []string), query string, args []any) error {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	row, values, targets := make([]string, len(names)), make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range targets {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, value := range values {
			row[i] = value.String
		}
		visit(names, row)
	}
	return rows.Err()
}
