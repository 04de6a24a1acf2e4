package canal

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"invalidator/canal/cascade"
	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/canal/wire"
)

const (
	tableIDSize = 6
	// maxTables bounds the table IDs remembered; the server hands out new ones for ever.
	maxTables = 50_000
	// noForeignKeyChecks is the flag of a rows event that set off no cascade.
	noForeignKeyChecks = 0x02
)

// tables remembers what each table ID stands for, because the server says so
// again in every transaction.
type tables struct {
	byID map[uint64]*mappedTable
	// batch numbers the batches, so that a table is widened once in each.
	batch uint64
}

type mappedTable struct {
	name  schema.Name
	event []byte
	// refetched says that the server has been asked about a label in these rows.
	refetched bool

	// The rest holds for these two.
	layouts *Layouts
	watcher Watcher
	reading
}

// reading is how a table's rows are read. With neither decoder nor blind, they are skipped.
type reading struct {
	decoder *rows.Decoder
	cascade *cascade.Plan
	// unwatched rows are read only for the cascades they set off.
	unwatched bool
	// blind lists the tables to widen for rows that cannot be decoded.
	blind     []*schema.Table
	widenedIn uint64
}

func (t *tables) trim() {
	if len(t.byID) > maxTables {
		clear(t.byID)
	}
}

func tableID(body []byte) uint64 {
	_ = body[tableIDSize-1]
	return uint64(body[0]) | uint64(body[1])<<8 | uint64(body[2])<<16 | uint64(body[3])<<24 | uint64(body[4])<<32 | uint64(body[5])<<40
}

func (s *Stream) mapTable(body []byte) error {
	if len(body) < tableIDSize {
		return wire.ErrCorrupt
	}
	table := s.tables.byID[tableID(body)]
	if table == nil || !bytes.Equal(table.event, body) {
		id, name, err := rows.TableName(body)
		if err != nil {
			return fmt.Errorf("%w: %w", wire.ErrCorrupt, err)
		}
		table = &mappedTable{name: name, event: bytes.Clone(body)}
		s.tables.byID[id] = table
	}
	s.batch.Foreign = s.batch.Foreign || table.name.Database != s.ownDatabase
	return nil
}

func (s *Stream) readRows(ctx context.Context, e *wire.Event) error {
	if len(e.Body) < tableIDSize+2 {
		return wire.ErrCorrupt
	}
	table := s.tables.byID[tableID(e.Body)]
	if table == nil {
		const noTable = 0x00ffffff // an empty event that only ends a statement
		if tableID(e.Body)&noTable == noTable {
			return nil
		}
		return fmt.Errorf("%w: rows of a table that was not described", wire.ErrCorrupt)
	}
	if table.layouts != s.now.Layouts || table.watcher != s.watcher {
		var err error
		if table.reading, err = s.plan(ctx, table); err != nil {
			return err
		}
		table.layouts, table.watcher = s.now.Layouts, s.watcher
	}
	if xa := s.transaction.xa; xa != nil && len(table.blind) == 0 && !slices.Contains(xa.Skipped, table.name) {
		xa.Skipped = append(xa.Skipped, table.name)
	}
	if table.decoder != nil {
		err := s.decode(table, e)
		if table.decoder.MetUnknownLabel() && !table.refetched {
			// A label was added without being logged, which the table map does not show.
			if err := s.refresh(ctx, table.name); err != nil {
				return err
			}
			table.refetched = true
			return s.readRows(ctx, e)
		}
		if err == nil {
			return nil
		}
		s.log.Warn("cannot decode rows; widening their table", zap.Stringer("table", table.name), zap.Error(err))
	}
	if len(table.blind) > 0 && (table.widenedIn != s.tables.batch || s.transaction.xa != nil) {
		s.widen(table.blind)
		if s.transaction.xa == nil {
			table.widenedIn = s.tables.batch
		}
	}
	return nil
}

func (s *Stream) decode(table *mappedTable, e *wire.Event) error {
	from := len(s.buffer.Changes)
	if err := table.decoder.Decode(s.buffer, e.EventType, e.Body); err != nil {
		return err
	}
	changes, to := s.buffer.Changes, len(s.buffer.Changes)
	if table.cascade != nil && e.Body[tableIDSize]&noForeignKeyChecks == 0 {
		changes = table.cascade.Append(changes, changes[from:to])
	}
	if table.unwatched {
		changes = slices.Delete(changes, from, to)
	}
	s.buffer.Changes = changes
	s.added(from)
	return nil
}

// plan decides how to read a table's rows. It asks the server once for a layout
// that does not fit, since one may have changed without being logged.
func (s *Stream) plan(ctx context.Context, table *mappedTable) (reading, error) {
	known := s.now.Layouts.Catalog.Table(table.name)
	watched := s.watcher.Watches(table.name)
	if !watched && (known == nil || cascade.For(s.now.Layouts.Catalog, known, s.watcher) == nil) {
		return reading{}, nil
	}
	described, err := rows.ParseTableMap(table.event, s.mariaDB)
	if err != nil {
		return s.blindly(table.name, err.Error()), nil
	}
	layout, fits := described.Layout(known)
	if !fits && !slices.Contains(s.now.Layouts.unprovenAt(s.now.Point), table.name) {
		if err := s.refresh(ctx, table.name); err != nil {
			return reading{}, err
		}
		layout, fits = described.Layout(s.now.Layouts.Catalog.Table(table.name))
	}
	if !fits {
		return s.blindly(table.name, "the rows fit no layout that is known"), nil
	}
	r := reading{cascade: cascade.For(s.now.Layouts.Catalog, layout, s.watcher), unwatched: !watched, blind: s.reachedFrom(layout)}
	var selection *rows.Selection
	if watched {
		selection = s.watcher.Select(layout)
	}
	if r.cascade != nil {
		selection = r.cascade.Select(selection)
	}
	if selection != nil {
		r.decoder = rows.NewDecoder(described, selection, s.watcher.Location())
	}
	return r, nil
}

func (s *Stream) blindly(name schema.Name, reason string) reading {
	s.log.Warn("cannot read a table's rows; widening it", zap.Stringer("table", name), zap.String("reason", reason))
	table := s.now.Layouts.Catalog.Last(name)
	if table == nil {
		table = &schema.Table{Name: name, Uncertain: true}
	}
	return reading{blind: s.reachedFrom(table)}
}

// reachedFrom lists the watched tables that an unknown change to a table can alter.
func (s *Stream) reachedFrom(table *schema.Table) []*schema.Table {
	var reached []*schema.Table
	if s.watcher.Watches(table.Name) {
		reached = append(reached, table)
	}
	if plan := cascade.For(s.now.Layouts.Catalog, table, s.watcher); plan != nil {
		selection := plan.Select(nil)
		unknown := make([]rows.Value, len(selection.Columns))
		for _, change := range plan.Append(nil, []rows.Change{
			{Selection: selection, Op: rows.Delete, Before: unknown},
			{Selection: selection, Op: rows.Update, Before: unknown, After: unknown},
		}) {
			if !slices.Contains(reached, change.Selection.Table) {
				reached = append(reached, change.Selection.Table)
			}
		}
	}
	return reached
}
