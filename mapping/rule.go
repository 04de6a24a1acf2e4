package mapping

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"invalidator/canal/schema"
)

// Rule is one entry of the rules file. It is never modified.
type Rule struct {
	Name string
	Line int
	// Cache is the cache's name, or empty for all of them.
	Cache  string
	Secret bool
	Verify []Verification
	// Lookup and Filter are nil where the rule has none.
	Lookup *Query
	Filter *Filter

	table           tablePattern
	tableLine       int
	keys            []keyForm
	ignore, columns []reference
	where           []condition
	sweep           sweepPolicy

	// index is the rule's place in its file.
	index int
	// anyCase says that table names match in any letter case.
	anyCase bool
	// typical is one of the rule's tables when it was bound. It gives a type to
	// columns that a later layout knows nothing of.
	typical *schema.Table
	// described is what the lookup returned when the rule was bound.
	described Description
}

// reference is a name in the file.
type reference struct {
	name string
	line int
}

// sweepPolicy is a rule's `sweep`.
type sweepPolicy uint8

const (
	sweepIfTyped sweepPolicy = iota
	sweepAlways
	sweepNever
)

// Table returns the rule's table, with its wildcards.
func (r *Rule) Table() string { return r.table.String() }

// Matches reports whether the rule is for the table.
func (r *Rule) Matches(table schema.Name) bool { return r.table.matches(table, r.anyCase) }

// Tables returns the catalog's tables that the rule is for.
func (r *Rule) Tables(catalog *schema.Catalog) []*schema.Table {
	if !r.table.hasWildcard() {
		if table := catalog.Table(r.table.name()); table != nil {
			return []*schema.Table{table}
		}
		return nil
	}
	var tables []*schema.Table
	for table := range catalog.Tables() {
		if r.Matches(table.Name) {
			tables = append(tables, table)
		}
	}
	return tables
}

// KeyColumns lists the columns, of the table or of the lookup, that the keys are made from.
func (r *Rule) KeyColumns() []string {
	var names []string
	for _, k := range r.keys {
		names = append(names, k.parts().names()...)
	}
	return r.withoutCaptures(names)
}

// Inputs lists the columns, of the table or of the lookup, that decide what the rule deletes.
func (r *Rule) Inputs() []string {
	names := r.KeyColumns()
	for _, c := range r.where {
		names = append(names, c.name)
	}
	if r.Lookup != nil {
		names = append(names, r.Lookup.Parameters...)
	}
	return r.withoutCaptures(names)
}

// withoutCaptures drops repeats and the parts of the table's name.
func (r *Rule) withoutCaptures(names []string) []string {
	var kept []string
	for _, name := range names {
		if indexFold(r.table.captures, name) < 0 && indexFold(kept, name) < 0 {
			kept = append(kept, name)
		}
	}
	return kept
}

// fingerprint covers what is checked against the schema, so a rule keeps it
// when it is moved, reformatted or renamed. It is stored.
func (r *Rule) fingerprint() string {
	facts := []string{fmt.Sprintf("table %q sweep %d", r.table, r.sweep)}
	add := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	for _, k := range r.keys {
		add("%s %s %s", k.form, k.key.meaning(), k.arg.meaning())
	}
	for _, c := range r.ignore {
		add("ignore %q", strings.ToLower(c.name))
	}
	for _, c := range r.columns {
		add("column %q", strings.ToLower(c.name))
	}
	for _, c := range r.where {
		add("where %q %q %t", strings.ToLower(c.name), slices.Sorted(slices.Values(c.values)), c.null)
	}
	for _, v := range r.Verify {
		add("verify %q", strings.ToLower(v.Column))
	}
	if r.Lookup != nil {
		add("lookup %q %q", strings.TrimSpace(strings.Join(r.Lookup.Fragments, "?")), strings.ToLower(strings.Join(r.Lookup.Parameters, ",")))
	}
	if r.Filter != nil {
		add("filter %s", r.Filter.value.meaning())
	}
	slices.Sort(facts)
	sum := sha256.Sum256([]byte(strings.Join(facts, "\n")))
	return hex.EncodeToString(sum[:16])
}
