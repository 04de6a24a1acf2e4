// Package sample reads rows with SELECT, spelled as the binlog would give them,
// for the commands that hold rules against real data.
package sample

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/go-sql-driver/mysql"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

// Sessions is how many goroutines may use a Reader without waiting for each other.
const Sessions = 4

// Reader reads the tables of one server. It is safe for concurrent use.
type Reader struct {
	db       *sql.DB
	location *time.Location

	mu   sync.Mutex
	keys map[string]map[string][]schema.UniqueKey
}

// NewReader opens a pool of its own, whose sessions are as rows.Spell needs them.
func NewReader(source *mysqlconn.Server, location *time.Location) (*Reader, error) {
	config := source.Config.Clone()
	config.Params["time_zone"] = "'+00:00'"
	config.Params["sql_mode"] = "'ALLOW_INVALID_DATES'" // or MySQL refuses to compare a stored zero date
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(Sessions)
	db.SetMaxOpenConns(Sessions)
	return &Reader{db: db, location: location, keys: map[string]map[string][]schema.UniqueKey{}}, nil
}

// Close ends the reader's connections.
func (r *Reader) Close() { r.db.Close() }

// Open readies a table for reading the named columns, of those that it has.
// Where it has no unique key, Reread knows a row by the fallback columns.
func (r *Reader) Open(ctx context.Context, table *schema.Table, columns, fallback []string) (*Table, error) {
	keys, err := r.uniqueKeys(ctx, table.Name)
	if err != nil {
		return nil, err
	}
	t := &Table{reader: r, Selection: &rows.Selection{Table: table, Columns: indexes(table, columns)}, keys: keys}
	for _, key := range keys {
		t.identity = table.ColumnsOf(key)
		nullable := slices.ContainsFunc(t.identity, func(c schema.Column) bool { return c.Nullable })
		if t.ordered = t.identity != nil && !nullable; t.ordered {
			return t, nil
		}
	}
	t.identity = comparableColumns(table, fallback)
	return t, nil
}

// SampleEach draws about n rows in all from the tables, and hands over each table's share.
func (r *Reader) SampleEach(ctx context.Context, tables []*schema.Table, columns, fallback []string, n int, use func(*Table, []Row) error) error {
	const leastShare = 20 // or a rule for thousands of tables would query a thousand
	for done, i := range rand.Perm(len(tables)) {
		if n <= 0 {
			break
		}
		table, err := r.Open(ctx, tables[i], columns, fallback)
		if err != nil {
			return err
		}
		drawn, err := table.Sample(ctx, min(n, max(n/(len(tables)-done), leastShare)))
		if err != nil {
			return err
		}
		if err := use(table, drawn); err != nil {
			return err
		}
		n -= len(drawn)
	}
	return nil
}

func (r *Reader) uniqueKeys(ctx context.Context, name schema.Name) ([]schema.UniqueKey, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.keys[name.Database] == nil {
		keys, err := schema.UniqueKeys(ctx, r.db, name.Database)
		if err != nil {
			return nil, fmt.Errorf("read rows of %s: %w", name, err)
		}
		r.keys[name.Database] = keys
	}
	return r.keys[name.Database][name.Table], nil
}

func indexes(table *schema.Table, names []string) []int {
	var found []int
	for _, name := range names {
		if i := table.ColumnIndex(name); i >= 0 {
			found = append(found, i)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}
