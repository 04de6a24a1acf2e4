package mapping

import (
	"iter"
	"slices"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Key is one entry of a rule's keys, for tools that judge each on its own.
type Key struct {
	// Text is the key as it is written.
	Text string
	Form Form
	// Unfolded lists the placeholders whose letter case reaches the key.
	Unfolded []string
	// Alone holds the rule with no other key, and no other rule.
	Alone *Rules
}

// Keys takes one of the rules apart.
func (r *Rules) Keys(rule *Rule) []Key {
	keys := make([]Key, len(rule.keys))
	for i, k := range rule.keys {
		alone := *rule
		alone.keys, alone.Filter = rule.keys[i:i+1], nil
		keys[i] = Key{Text: k.text, Form: k.form, Alone: newRules(r.file, r.location, []*Rule{&alone}, rule.anyCase)}
		for _, p := range k.parts() {
			if p.name != "" && !foldCase(p.filters) {
				keys[i].Unfolded = append(keys[i].Unfolded, p.name)
			}
		}
	}
	return keys
}

// WithholdsSweeps reports whether the rule says `sweep: false`.
func (r *Rule) WithholdsSweeps() bool { return r.sweep == sweepNever }

// NeedsOtherThan reports whether a row's keys depend on columns besides these.
func (r *Rule) NeedsOtherThan(table *schema.Table, known []string) bool {
	s := r.scope(everyColumn(table))
	return slices.ContainsFunc(r.keys, func(k keyForm) bool {
		_, lost := s.sweepWithout(k, func(name string) bool { return indexFold(known, name) < 0 })
		return lost != ""
	})
}

// Undecided reports, for each rule in order, whether Bind would refuse it for
// lack of a `sweep`. The rules have no lookups.
func (r *Rules) Undecided(env Environment) []bool {
	undecided := make([]bool, len(r.all))
	for i, tables := range r.tables(env.Catalog) {
		undecided[i] = slices.ContainsFunc(tables, func(table *schema.Table) bool {
			return r.all[i].scope(everyColumn(table)).undecidedSweep(env) != nil
		})
	}
	return undecided
}

// Sweep returns what a change to any row of the tables would ask of the rule,
// had it `sweep: true`. It publishes to the rule's channels, and leaves its filter alone.
func (r *Rule) Sweep(tables []*schema.Table) Invalidation {
	if tables == nil && r.typical != nil {
		tables = []*schema.Table{r.typical}
	}
	forced := *r
	forced.sweep = sweepAlways
	e := emitter{rule: &forced}
	for _, table := range tables {
		if p := forced.plan(&rows.Selection{Table: table}); p.failed(nil, &e.scratch) == nil {
			e.emitAll(p.constant, nil)
			e.emitAll(p.direct, nil)
			e.emitAll(p.deferred, nil)
		}
	}
	return e.work.take(r.header())
}

// FirstKey returns a function, for one goroutine, that renders the first of the
// rule's keys, in which `verify` looks. The row holds a value for each of the
// selection's columns. The form is Unlink or Field. The function reports false
// for a row that fails the `where`, and if the key is of another form or has a
// part that is NULL, unknown or looked up.
func (r *Rule) FirstKey(selection *rows.Selection) func(row []rows.Value) (Op, bool) {
	p, s := r.plan(selection), new(scratch)
	var a action
	if len(r.keys) > 0 {
		a = p.action(r.keys[0])
	}
	return func(row []rows.Value) (Op, bool) {
		key, keyState := a.key.render(nil, row, s)
		field, fieldState := a.arg.render(nil, row, s)
		readable := (a.form == Unlink || a.form == Field) && keyState == rows.Known && fieldState == rows.Known
		return Op{a.form, string(key), string(field)}, readable && p.failed(row, s) == nil
	}
}

// WithLookups yields each rule that has a lookup and a table, with the first of its tables.
func (r *Rules) WithLookups(catalog *schema.Catalog) iter.Seq2[*Rule, *schema.Table] {
	return func(yield func(*Rule, *schema.Table) bool) {
		for _, rule := range r.All() {
			if rule.Lookup == nil {
				continue
			}
			if tables := rule.Tables(catalog); len(tables) > 0 && !yield(rule, tables[0]) {
				return
			}
		}
	}
}
