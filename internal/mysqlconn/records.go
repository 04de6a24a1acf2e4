package mysqlconn

import (
	"context"
	"database/sql"
)

// Querier is a pool, a connection or a transaction.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Records reads a small result by column name, as SHOW statements need, whose
// columns vary with the server. NULL reads as the empty string.
func Records(ctx context.Context, db Querier, query string, args ...any) ([]map[string]string, error) {
	rows, err := db.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var records []map[string]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		record := make(map[string]string, len(names))
		for i, name := range names {
			record[name] = values[i].String
		}
		records = append(records, record)
	}
	return records, rows.Err()
}
