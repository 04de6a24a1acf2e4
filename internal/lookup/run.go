package lookup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/mapping"
)

const (
	// setsPerSession keeps transactions short, since they hold up DDL on the tables that they read.
	setsPerSession = 256
	sessions       = 3
	// maxOutput is how many bytes of keys one Run may gather before further results count as unknown.
	maxOutput = 64 << 20
)

// Run queries each of the lookup's argument sets and returns the keys. After an
// error nothing is returned, and the lookup can be run again.
func Run(ctx context.Context, db *sql.DB, l mapping.Lookup) (mapping.Output, error) {
	r := &run{lookup: l, parameters: l.Parameters(), resolver: l.NewResolver()}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(sessions)
	sets := len(r.resolver.Arguments)
	for first := 0; first < sets; first += setsPerSession {
		group.Go(func() error {
			return inSession(ctx, db, l.Database(), func(tx *sql.Tx) error {
				return r.query(ctx, tx, first, min(sets, first+setsPerSession))
			})
		})
	}
	if err := group.Wait(); err != nil {
		return mapping.Output{}, fmt.Errorf("run the lookup of rule %q: %w", l.Rule(), err)
	}
	return r.resolver.Output(), nil
}

type run struct {
	lookup     mapping.Lookup
	parameters []schema.Column
	// mu guards the resolver, but for its Arguments.
	mu       sync.Mutex
	resolver *mapping.Resolver
}

// query runs the argument sets from first up to end.
func (r *run) query(ctx context.Context, tx *sql.Tx, first, end int) error {
	prepared, err := tx.PrepareContext(ctx, statement(r.lookup.Query(), r.parameters))
	if err != nil {
		return err
	}
	defer prepared.Close()
	reader := &rowReader{lookup: r.lookup}
	for set := first; set < end; set++ {
		for _, arguments := range slices.CompactFunc([][]any{r.arguments(set, false), r.arguments(set, true)}, slices.Equal) {
			if err := r.read(ctx, prepared, set, arguments, reader); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) arguments(set int, later bool) []any {
	arguments := make([]any, len(r.parameters))
	for i, value := range r.resolver.Arguments[set] {
		arguments[i] = argument(r.parameters[i], value, r.lookup.Location(), later)
	}
	return arguments
}

func (r *run) read(ctx context.Context, prepared *sql.Stmt, set int, arguments []any, reader *rowReader) error {
	result, err := prepared.QueryContext(ctx, arguments...)
	if err != nil {
		return err
	}
	defer result.Close()
	for count := 1; result.Next(); count++ {
		row, err := reader.read(result)
		if err != nil {
			return err
		}
		r.mu.Lock()
		if count > rowLimit || r.resolver.Size() > maxOutput {
			row = nil
		}
		r.resolver.Add(set, row)
		r.mu.Unlock()
		if row == nil {
			return nil
		}
	}
	return result.Err()
}

// rowReader spells the result columns that keys use, for one prepared statement.
type rowReader struct {
	lookup  mapping.Lookup
	columns []schema.Column
	// places holds the index in the result of each of the lookup's columns, or -1.
	places  []int
	targets []any
	raw     []sql.RawBytes
	row     []rows.Value
}

// read returns a row that lasts until the next.
func (r *rowReader) read(result *sql.Rows) ([]rows.Value, error) {
	if r.columns == nil {
		if err := r.describe(result); err != nil {
			return nil, err
		}
	}
	if err := result.Scan(r.targets...); err != nil {
		return nil, err
	}
	for i, place := range r.places {
		if place >= 0 {
			r.row[i] = rows.Spell(r.columns[place], r.raw[place], r.lookup.Location())
		}
	}
	return r.row, nil
}

func (r *rowReader) describe(result *sql.Rows) (err error) {
	if r.columns, err = columnsOf(result); err != nil {
		return err
	}
	r.raw = make([]sql.RawBytes, len(r.columns))
	for i := range r.raw {
		r.targets = append(r.targets, &r.raw[i])
	}
	table := schema.Table{Columns: r.columns}
	for _, name := range r.lookup.Columns() {
		r.places = append(r.places, table.ColumnIndex(name))
	}
	r.row = make([]rows.Value, len(r.places))
	return nil
}
