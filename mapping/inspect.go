package mapping

import (
	"slices"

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
			if p.name != "" && !slices.ContainsFunc(p.filters, filter.foldsCase) {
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

// Suggest ends a message with the valid name that is nearest to a wrong one.
func Suggest(wrong string, valid []string) string { return suggest(wrong, valid) }

// Inputs lists the columns, of the table or of the lookup, that decide what the rule deletes.
func (r *Rule) Inputs() []string { return r.inputs() }
