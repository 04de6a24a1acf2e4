package canal

import (
	"cmp"
	"context"
	"slices"

	"go.uber.org/zap"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Layouts are the tables as of one position. They are never modified.
//
// A layout fetched from the server is today's, and the stream may be behind.
// It is right unless a statement between here and ProvenAt alters the table,
// and if one does, the table is widened.
type Layouts struct {
	Catalog *schema.Catalog `json:"catalog"`
	// Watched holds the fingerprints of the watcher that Catalog was fetched for.
	Watched  []string      `json:"watched"`
	Unproven []schema.Name `json:"unproven,omitempty"`
	ProvenAt Point         `json:"proven_at,omitzero"`
}

func (l *Layouts) unprovenAt(event Point) []schema.Name {
	if l.ProvenAt.Before(event) {
		return nil
	}
	return l.Unproven
}

// fetchLayouts gets from the server whatever the log has not taught us.
func (s *Stream) fetchLayouts(ctx context.Context) error {
	known := s.now.Layouts
	var catalog *schema.Catalog
	var fetched []schema.Name
	var err error
	switch {
	case known == nil:
		catalog, err = schema.Load(ctx, s.source.DB, s.watcher)
	case s.gap != nil:
		catalog, err = known.Catalog.Reload(ctx, s.source.DB, s.watcher)
	case !slices.Equal(known.Watched, s.watcher.Fingerprints()):
		catalog, fetched, err = known.Catalog.Extend(ctx, s.source.DB, s.watcher)
	default:
		return nil
	}
	if err != nil {
		return err
	}
	if known == nil || s.gap != nil {
		for table := range catalog.Tables() {
			fetched = append(fetched, table.Name)
		}
	}
	if err := s.adopt(ctx, catalog, fetched); err != nil {
		return err
	}
	if !s.transaction.open && !s.homeless {
		s.boundary.Layouts = s.now.Layouts
	}
	return nil
}

// followSettings notices a restart or a failover that changed what the server
// logs. A backlog may still hold cascades from when it did not log them.
func (s *Stream) followSettings(ctx context.Context) error {
	catalog := s.now.Layouts.Catalog
	server, err := schema.Inspect(ctx, s.source.DB)
	if err != nil {
		return err
	}
	known := catalog.Server()
	server.LowerCaseNames = known.LowerCaseNames // the catalog's names are folded by it
	server.LogsCascades = server.LogsCascades && (known.LogsCascades || !s.now.Before(s.end))
	if server == known {
		return nil
	}
	return s.adopt(ctx, catalog.WithServer(server), nil)
}

// adopt makes catalog the current one. fetched names its tables that came from the server.
func (s *Stream) adopt(ctx context.Context, catalog *schema.Catalog, fetched []schema.Name) error {
	next := &Layouts{Catalog: catalog, Watched: s.watcher.Fingerprints()}
	if known := s.now.Layouts; known != nil && s.now.Before(known.ProvenAt) {
		next.Unproven, next.ProvenAt = known.Unproven, known.ProvenAt
	}
	if len(fetched) > 0 {
		end, err := End(ctx, s.source)
		if err != nil {
			return err
		}
		end.Era = s.now.Era
		if s.now.Before(end.Point) {
			next.Unproven, next.ProvenAt = slices.Concat(next.Unproven, fetched), end.Point
		}
	}
	s.now.Layouts = next
	return nil
}

func (s *Stream) refresh(ctx context.Context, name schema.Name) error {
	catalog, err := s.now.Layouts.Catalog.Refresh(ctx, s.source.DB, name)
	if err != nil {
		return err
	}
	return s.adopt(ctx, catalog, []schema.Name{name})
}

// apply follows a statement: it may change layouts, and rows that are not logged.
func (s *Stream) apply(ctx context.Context, statement schema.Statement) error {
	before := s.now.Layouts
	catalog, effect := before.Catalog.Apply(statement, s.watcher)
	if catalog != before.Catalog {
		s.transaction.mattered = true
		if err := s.adopt(ctx, catalog, nil); err != nil {
			return err
		}
	}
	widened := effect.Widened
	for _, name := range effect.Altered {
		// What we fetched may already have had this change, or later ones.
		unproven := slices.Contains(before.unprovenAt(s.now.Point), name)
		if table := before.Catalog.Table(name); table != nil && unproven {
			widened = append(widened, s.reachedFrom(table)...)
		}
		// An uncertain table cannot wait for its own rows: a cascade may reach it first.
		if table := catalog.Table(name); unproven || table != nil && table.Uncertain {
			if err := s.refresh(ctx, name); err != nil {
				return err
			}
		}
	}
	for i, table := range widened {
		s.log.Debug("a statement changed rows that the binlog does not list", zap.Stringer("table", table.Name))
		// A table that came from elsewhere has only now got the types that shape its sweep.
		if len(table.Columns) == 0 {
			widened[i] = cmp.Or(s.now.Layouts.Catalog.Table(table.Name), table)
		}
	}
	s.widen(widened)
	return nil
}

// widenEverything stands in for changes of which nothing is known.
func (s *Stream) widenEverything(cause error) {
	s.batch.Gap = cause
	s.widen(Watched(s.now.Layouts.Catalog, s.watcher))
}

// widenFormer widens the tables as they were before a gap, in which they may have been altered or dropped.
func (s *Stream) widenFormer(before *Layouts) {
	if before != nil {
		s.widen(Watched(before.Catalog, s.watcher))
	}
}

func (s *Stream) widen(tables []*schema.Table) {
	from := len(s.buffer.Changes)
	for _, table := range tables {
		s.buffer.Changes = append(s.buffer.Changes, rows.WholeTable(table))
	}
	s.added(from)
}

// Watched lists a catalog's watched tables.
func Watched(catalog *schema.Catalog, watcher rows.Watcher) []*schema.Table {
	var tables []*schema.Table
	for table := range catalog.Tables() {
		if watcher.Watches(table.Name) {
			tables = append(tables, table)
		}
	}
	return tables
}
