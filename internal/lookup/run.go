// Package lookup runs the SELECTs by which rules find further columns for their keys.
package lookup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"invalidator/internal/mysqlconn"
	"invalidator/mapping"
)

const (
	// widestUnion is how many argument sets share a round trip. More gain nothing.
	widestUnion = 32
	// Up to sessions connections share a lookup, if each gets leastShare argument sets.
	sessions   = 3
	leastShare = 8 * widestUnion
	// maxOutput is how many bytes of keys one Run may gather before further results count as unknown.
	maxOutput = 64 << 20
)

// Run queries each of the lookup's argument sets and returns the keys. After an
// error nothing is returned, and the lookup can be run again.
func Run(ctx context.Context, db *sql.DB, l mapping.Lookup) (mapping.Output, error) {
	r := newRun(l)
	err := r.inUnions(ctx, db, widestUnion)
	if mysqlconn.Code(err) != 0 && len(r.probes) > 1 {
		// The server's limits, that on time above all, are meant for one argument set.
		r = newRun(l)
		err = r.inUnions(ctx, db, 1)
	}
	if err != nil {
		return mapping.Output{}, fmt.Errorf("run the lookup of rule %q: %w", l.Rule(), err)
	}
	return r.resolver.Output(), nil
}

// Complete runs an output's lookups one after another, and returns it with their
// keys added. After an error it returns what it has found so far.
func Complete(ctx context.Context, db *sql.DB, output mapping.Output) (mapping.Output, error) {
	whole := mapping.Output{Invalidations: output.Invalidations, Owed: output.Owed}
	for _, asked := range output.Lookups {
		found, err := Run(ctx, db, asked)
		if err != nil {
			return whole, err
		}
		whole.Add(found)
	}
	return whole, nil
}

// run is one try at a lookup.
type run struct {
	lookup mapping.Lookup
	query  string
	probes []probe

	mu       sync.Mutex
	resolver *mapping.Resolver
}

// probe is the arguments for one of the resolver's sets. An ambiguous TIMESTAMP gives a set two.
type probe struct {
	set       int
	arguments []any
}

func newRun(l mapping.Lookup) *run {
	parameters := l.Parameters()
	r := &run{lookup: l, query: statement(l.Query(), parameters), resolver: l.NewResolver()}
	for set, values := range r.resolver.Arguments {
		earlier, later := make([]any, len(values)), make([]any, len(values))
		for i, value := range values {
			earlier[i], later[i] = argument(parameters[i], value, l.Location(), false), argument(parameters[i], value, l.Location(), true)
		}
		if r.probes = append(r.probes, probe{set, earlier}); !slices.Equal(earlier, later) {
			r.probes = append(r.probes, probe{set, later})
		}
	}
	return r
}

// inUnions sends the probes, width of them to a statement.
func (r *run) inUnions(ctx context.Context, db *sql.DB, width int) error {
	group, ctx := errgroup.WithContext(ctx)
	for share := range slices.Chunk(r.probes, (len(r.probes)/sessions/leastShare+1)*leastShare) {
		group.Go(func() error {
			return inSession(ctx, db, r.lookup.Database(), func(conn *sql.Conn) error {
				whole := len(share) / width * width
				if err := r.send(ctx, conn, share[:whole], width); err != nil {
					return err
				}
				return r.send(ctx, conn, share[whole:], len(share)-whole)
			})
		})
	}
	return group.Wait()
}

// send takes a multiple of width.
func (r *run) send(ctx context.Context, conn *sql.Conn, probes []probe, width int) error {
	if len(probes) == 0 {
		return nil
	}
	prepared, err := conn.PrepareContext(ctx, union(r.query, width))
	if err != nil {
		return err
	}
	defer prepared.Close()
	for branches := range slices.Chunk(probes, width) {
		if err := r.read(ctx, prepared, branches); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) read(ctx context.Context, prepared *sql.Stmt, branches []probe) error {
	var arguments []any
	for _, p := range branches {
		arguments = append(arguments, p.arguments...)
	}
	found, err := prepared.QueryContext(ctx, arguments...)
	if err != nil {
		return err
	}
	defer found.Close()
	result, err := newResult(found, r.lookup)
	if err != nil {
		return err
	}
	counts, unknown := make([]int, len(branches)), make([]bool, len(branches))
	for found.Next() {
		branch, row, err := result.read()
		if err != nil {
			return err
		}
		if unknown[branch] {
			continue
		}
		r.mu.Lock()
		if counts[branch]++; counts[branch] > rowLimit || r.resolver.Size() > maxOutput {
			row, unknown[branch] = nil, true
		}
		r.resolver.Add(branches[branch].set, row)
		r.mu.Unlock()
	}
	return found.Err()
}
