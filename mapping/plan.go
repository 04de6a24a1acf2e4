package mapping

import (
	"slices"

	"invalidator/canal/rows"
)

// plan is one rule compiled for one selection. It is never modified.
type plan struct {
	*scope
	// tests holds the `where`. One in a fixedSlot is there because the table's name fails it.
	tests []test
	// counted holds the columns whose update counts. Nil means all.
	counted rows.ColumnSet
	// constant actions read no column, direct ones read the row, and deferred ones the lookup too.
	constant, direct, deferred []action
	// parameters are the lookup's, and carried holds the slots that deferred actions need of a row.
	parameters []source
	carried    []int
	// filter is nil where the rule has none. filtered holds the columns that it reads.
	filter   *action
	filtered rows.ColumnSet
}

// action is a key form compiled for one scope.
type action struct {
	form     Form
	key, arg program
	slots    []int
	// bare says that the key has no literal text, so any wildcard in it is as good as free.
	bare bool
	// whole is the sweep for a row of which nothing is known, and wider is that too if the rule allows it.
	whole Sweep
	wider *Sweep
}

func (r *Rule) plan(selection *rows.Selection) *plan {
	p := &plan{scope: r.scope(selection)}
	for _, c := range r.where {
		from := p.inRow(c.name)
		t, _ := c.compile(from.column, from.slot) // a value that no longer fits just never matches
		if from.slot == fixedSlot && t.passes(from.value(nil), new(scratch)) {
			continue
		}
		p.tests = append(p.tests, t)
	}
	width := len(selection.Columns)
	for _, k := range r.keys {
		switch a := p.action(k); {
		case a.key.void || a.arg.void:
		case len(a.slots) == 0:
			p.constant = append(p.constant, a)
		case slices.Max(a.slots) < width:
			p.direct = append(p.direct, a)
		default:
			p.deferred = append(p.deferred, a)
			p.carried = append(p.carried, slices.DeleteFunc(slices.Clone(a.slots), func(slot int) bool { return slot >= width })...)
		}
	}
	if p.deferred != nil {
		for _, name := range r.Lookup.Parameters {
			p.parameters = append(p.parameters, p.inRow(name))
		}
	}
	if r.Filter != nil {
		p.filter = new(p.action(keyForm{form: FilterAdd, key: template{{literal: r.Filter.Name}}, arg: r.Filter.value}))
		p.filtered = p.columnSet(r.FilterColumns())
	}
	p.counted = p.countedColumns()
	return p
}

func (s *scope) action(k keyForm) action {
	a := action{form: k.form, key: s.program(k.key), arg: s.program(k.arg), bare: !k.key.hasLiteral()}
	a.slots = append(a.key.slots(), a.arg.slots()...)
	whole, reach := a.sweep(nil, new(scratch))
	if a.whole = whole; s.rule.allows(a.form, reach) {
		a.wider = &whole
	}
	return a
}

// sweep renders a row of which some part is unknown.
func (a *action) sweep(row []rows.Value, s *scratch) (Sweep, breadth) {
	key, keyReach := a.key.pattern(row, s)
	if a.form == FilterAdd {
		return Sweep{Form: FilterAdd, Key: key}, onlyStars
	}
	if a.bare && keyReach > onlyStars {
		keyReach = freeText
	}
	arg, argReach := a.arg.pattern(row, s)
	return Sweep{Form: a.form, Key: key, Arg: arg}, max(keyReach, argReach)
}

// allows reports whether a sweep may run unasked. A message deletes nothing, so it always may.
func (r *Rule) allows(form Form, reach breadth) bool {
	return reach == onlyStars || form == Publish || r.sweep == sweepAlways || r.sweep == sweepIfTyped && reach == typedColumns
}

func (p *plan) countedColumns() rows.ColumnSet {
	if len(p.rule.ignore)+len(p.rule.columns) == 0 {
		return nil
	}
	names := slices.DeleteFunc(p.rule.Inputs(), func(name string) bool {
		return indexFold(p.looked, name) >= 0 && p.selection.Table.ColumnIndex(name) < 0
	})
	for _, c := range p.rule.columns {
		names = append(names, c.name)
	}
	counted := p.columnSet(names)
	if counted == nil || len(p.rule.ignore) == 0 {
		return counted
	}
	ignored := map[int]bool{}
	for _, c := range p.rule.ignore {
		ignored[p.selection.Table.ColumnIndex(c.name)] = true
	}
	for i := range p.selection.Table.Columns {
		if !ignored[i] {
			counted.Add(i)
		}
	}
	return counted
}

// columnSet returns nil if a column has gone, since it may live on under another name.
func (p *plan) columnSet(names []string) rows.ColumnSet {
	set := rows.NewColumnSet(len(p.selection.Table.Columns))
	for _, name := range names {
		i := p.selection.Table.ColumnIndex(name)
		if i < 0 {
			return nil
		}
		set.Add(i)
	}
	return set
}

// touches reports whether a change may have altered one of the columns, of which nil means all.
func touches(change *rows.Change, columns rows.ColumnSet) bool {
	return columns == nil || change.Op != rows.Update || change.Changed == nil || change.Changed.Intersects(columns)
}

// failed returns the first condition that the row does not meet, or nil.
func (p *plan) failed(row []rows.Value, s *scratch) *test {
	for i := range p.tests {
		if t := &p.tests[i]; t.slot == fixedSlot || !t.passes(valueAt(row, t.slot), s) {
			return t
		}
	}
	return nil
}

// known reports whether the action's argument can be rendered from the row.
func (a *action) known(row []rows.Value) bool {
	return !slices.ContainsFunc(a.arg.segments, func(seg segment) bool { return valueAt(row, seg.slot).State == rows.Unknown })
}
