package rulefile

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-sql-driver/mysql"

	"invalidator/canal/schema"
	"invalidator/internal/lookup"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
	"invalidator/mapping"
)

// Bind checks rules against the source, and returns them ready for use. Bad
// rules are a refusal; any other error may pass with time. Caches and accepted
// are as in mapping.Environment.
func Bind(ctx context.Context, rules *mapping.Rules, source *sql.DB, catalog *schema.Catalog, caches, accepted []string) (*mapping.Rules, error) {
	env := mapping.Environment{Catalog: catalog, Caches: caches, Accepted: accepted, LookupColumns: map[string]mapping.Description{}}
	for rule, table := range rules.WithLookups(catalog) {
		columns, err := lookup.Describe(ctx, source, rule.Lookup, table)
		if err != nil && !blamesStatement(err) {
			return nil, fmt.Errorf("describe the lookup of rule %q: %w", rule.Name, err)
		}
		env.LookupColumns[rule.Name] = mapping.Description{Columns: columns, Err: err}
	}
	var err error
	if env.Omitted, err = omittedColumns(ctx, source, rules, catalog); err != nil {
		return nil, fmt.Errorf("find the columns that the row image leaves out: %w", err)
	}
	bound, err := rules.Bind(env)
	if err != nil {
		// Only a refusal is worth listing the server's tables for.
		if env.Unwatched, err = unwatchedTables(ctx, source, rules); err != nil {
			return nil, fmt.Errorf("list the tables: %w", err)
		}
		bound, err = rules.Bind(env)
	}
	if err != nil {
		return nil, refusal.Of(err)
	}
	return bound, nil
}

// Undecided reports, for each rule in order, whether Bind would refuse it for lack of a `sweep`.
func Undecided(ctx context.Context, rules *mapping.Rules, source *sql.DB, catalog *schema.Catalog) ([]bool, error) {
	omitted, err := omittedColumns(ctx, source, rules, catalog)
	if err != nil {
		return nil, err
	}
	return rules.Undecided(mapping.Environment{Catalog: catalog, Omitted: omitted}), nil
}

func unwatchedTables(ctx context.Context, source *sql.DB, rules *mapping.Rules) ([]string, error) {
	tables, err := mysqlconn.Records(ctx, source, `SELECT TABLE_SCHEMA AS db, TABLE_NAME AS name FROM information_schema.TABLES
		WHERE TABLE_SCHEMA NOT IN ('information_schema', 'performance_schema', 'mysql', 'sys')`)
	var names []string
	for _, table := range tables {
		if !rules.WatchesDatabase(table["db"]) {
			names = append(names, table["db"]+"."+table["name"])
		}
	}
	return names, err
}

// blamesStatement tells the server's verdict on a statement from trouble with the server.
func blamesStatement(err error) bool {
	verdict, found := errors.AsType[*mysql.MySQLError](err)
	if !found {
		return false
	}
	switch verdict.Number {
	case gomysql.ER_TOO_MANY_USER_CONNECTIONS, gomysql.ER_USER_LIMIT_REACHED, gomysql.ER_MAX_PREPARED_STMT_COUNT_REACHED,
		gomysql.ER_LOCK_WAIT_TIMEOUT, errStatementTimeout:
		return false
	}
	// These classes of SQLSTATE are about the connection, the account, a deadlock and an interruption.
	return !strings.Contains("08 28 40 70", string(verdict.SQLState[:2])) && verdict.SQLState != [5]byte{}
}

const errStatementTimeout = 3024

// omittedColumns lists what a MINIMAL or NOBLOB image leaves out of a row's old
// values. A table without a primary key is logged whole.
func omittedColumns(ctx context.Context, source *sql.DB, rules *mapping.Rules, catalog *schema.Catalog) (map[schema.Name][]string, error) {
	if catalog.Server().FullRowImage {
		return nil, nil
	}
	result, err := source.QueryContext(ctx, `
		SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME, COLUMN_KEY = 'PRI' FROM information_schema.COLUMNS
		WHERE COLUMN_KEY = 'PRI' OR @@global.binlog_row_image = 'MINIMAL'
			OR @@global.binlog_row_image = 'NOBLOB' AND DATA_TYPE REGEXP 'blob|text|json'`)
	if err != nil {
		return nil, err
	}
	defer result.Close()
	omitted, keyed := map[schema.Name][]string{}, map[schema.Name]bool{}
	for result.Next() {
		var table schema.Name
		var column string
		var primary bool
		if err := result.Scan(&table.Database, &table.Table, &column, &primary); err != nil {
			return nil, err
		}
		if primary {
			keyed[table] = true
		} else if rules.WatchesDatabase(table.Database) {
			omitted[table] = append(omitted[table], column)
		}
	}
	maps.DeleteFunc(omitted, func(table schema.Name, _ []string) bool { return !keyed[table] })
	return omitted, result.Err()
}
