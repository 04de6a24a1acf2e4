// Package cascade works out the changes that foreign keys make to child rows,
// for the servers that leave them out of the binlog.
package cascade

import (
	"slices"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Plan turns the changes of one table into those of its watched descendants.
// It is never modified.
type Plan struct {
	parent *schema.Table
	// referenced holds the parent's columns that the steps read, ascending.
	referenced []int
	steps      []step
}

// step is one way in which a change of the parent reaches a watched table.
type step struct {
	path
	selection *rows.Selection
	// sources has, for each selected column, the parent's column that it equals, or -1.
	sources []int
	// alike marks the selected columns that may spell their source's text in another way.
	alike []bool
	// assigned marks the selected columns that an update sets.
	assigned []bool
	changed  rows.ColumnSet
}

// For returns the plan for a table, watched or not. It returns nil if the
// server logs cascades, or none leads from the table to a watched one.
func For(c *schema.Catalog, parent *schema.Table, w rows.Watcher) *Plan {
	if c.Server().LogsCascades {
		return nil
	}
	p := &Plan{parent: parent}
	selections := map[*schema.Table]*rows.Selection{}
	for _, path := range paths(c, parent) {
		if !w.Watches(path.table.Name) {
			continue
		}
		if selections[path.table] == nil {
			selections[path.table] = w.Select(path.table)
		}
		s := newStep(path, selections[path.table])
		// Where the spelling can differ, only a sweep finds every key, and a
		// rule may forbid sweeps. The parent's spelling is nearly always right.
		if slices.Contains(s.alike, true) {
			likely := s
			likely.alike = make([]bool, len(s.alike))
			p.steps = append(p.steps, likely)
		}
		p.steps = append(p.steps, s)
		p.referenced = slices.Concat(p.referenced, s.sources, path.trigger)
	}
	if p.steps == nil {
		return nil
	}
	p.referenced = ascending(p.referenced)
	return p
}

func newStep(p path, selection *rows.Selection) step {
	s := step{path: p, selection: selection}
	for _, column := range selection.Columns {
		source, equal := p.equal[column]
		if !equal {
			source = -1
		}
		_, known := p.known[column]
		s.alike = append(s.alike, equal && !known)
		s.sources, s.assigned = append(s.sources, source), append(s.assigned, slices.Contains(p.sets, column))
	}
	if p.outcome != deleted && !p.table.Uncertain && !slices.Contains(p.sets, -1) {
		s.changed = rows.NewColumnSet(len(p.table.Columns))
		for i, column := range p.table.Columns {
			if column.Generated != "" || slices.Contains(p.sets, i) {
				s.changed.Add(i)
			}
		}
	}
	return s
}

// ascending sorts column indexes, and drops repeats and -1.
func ascending(columns []int) []int {
	slices.Sort(columns)
	return slices.DeleteFunc(slices.Compact(columns), func(column int) bool { return column < 0 })
}

// Select returns the columns to decode of the parent: own, which is nil if the
// parent is not watched, and those that Append reads.
func (p *Plan) Select(own *rows.Selection) *rows.Selection {
	selection := rows.Selection{Table: p.parent}
	if own != nil {
		selection = *own
	}
	selection.Columns = ascending(slices.Concat(selection.Columns, p.referenced))
	selection.Compare = selection.Compare || p.parent.Versioned || slices.ContainsFunc(p.steps, func(s step) bool { return s.cause == rows.Update })
	return &selection
}

// Append adds the changes that those of the parent imply. Each stands for all
// child rows that fit its known columns, and shares text with its parent's.
// parentChanges may share memory with dst.
func (p *Plan) Append(dst, parentChanges []rows.Change) []rows.Change {
	var children []rows.Change
	for _, parent := range parentChanges {
		for i := range p.steps {
			if s := &p.steps[i]; parent.Op == rows.Widen {
				children = append(children, rows.Change{Selection: s.selection, Op: rows.Widen})
			} else if s.follows(parent) {
				children = append(children, s.childOf(parent))
			}
		}
	}
	return append(dst, children...)
}

// follows reports whether a change of the parent can set the step off.
func (s *step) follows(parent rows.Change) bool {
	switch {
	case parent.Op == rows.Insert:
		return false
	case s.cause == rows.Update:
		if parent.Op != rows.Update || !slices.ContainsFunc(s.trigger, func(column int) bool { return mayHaveChanged(parent, column) }) {
			return false
		}
	case parent.Op == rows.Update && !mayBeVersionedDelete(parent):
		return false
	}
	// No row refers to a NULL.
	return !slices.ContainsFunc(s.trigger, func(column int) bool { return valueOf(parent, parent.Before, column).State == rows.Null })
}

func mayHaveChanged(update rows.Change, column int) bool {
	if column >= 0 && update.Changed != nil && !update.Changed.Has(column) {
		return false
	}
	before, after := valueOf(update, update.Before, column), valueOf(update, update.After, column)
	return before.State == rows.Unknown || before.State != after.State || string(before.Text) != string(after.Text)
}

// mayBeVersionedDelete relies on the decoder, which leaves Changed nil for an update that ends a row's life.
func mayBeVersionedDelete(update rows.Change) bool {
	return update.Selection.Table.Versioned && update.Changed == nil
}

func valueOf(change rows.Change, image []rows.Value, column int) rows.Value {
	if slot, found := slices.BinarySearch(change.Selection.Columns, column); found {
		return image[slot]
	}
	return rows.Value{}
}

// inherited returns what an image of the parent says of one selected column.
func (s *step) inherited(parent rows.Change, image []rows.Value, slot int) rows.Value {
	value := valueOf(parent, image, s.sources[slot])
	if s.alike[slot] && value.State == rows.Known {
		return rows.Value{Alike: true, Text: value.Text}
	}
	return value
}

func (s *step) childOf(parent rows.Change) rows.Change {
	child := rows.Change{Selection: s.selection, Op: rows.Delete, Before: make([]rows.Value, len(s.sources))}
	for i := range s.sources {
		child.Before[i] = s.inherited(parent, parent.Before, i)
	}
	if s.outcome == deleted {
		return child
	}
	child.Op, child.After, child.Changed = rows.Update, slices.Clone(child.Before), s.changed
	for i := range s.sources {
		switch {
		case !s.assigned[i]:
		case s.outcome == nulled:
			child.After[i] = rows.Value{State: rows.Null}
		case s.outcome == copied:
			child.After[i] = s.inherited(parent, parent.After, i)
		default:
			child.After[i] = rows.Value{}
		}
	}
	return child
}
