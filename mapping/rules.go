package mapping

import (
	"maps"
	"slices"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Rules is one rules file. It is never modified, and is safe for concurrent use.
type Rules struct {
	file     string
	location *time.Location
	all      []*Rule
	// named holds the rules without a wildcard, by their table in lower case.
	named     map[schema.Name][]*Rule
	wildcards []*Rule
	// databases holds one rule for each way in which a database is written.
	databases map[string]*Rule
}

// newRules takes over the rules. Until the server is known they match names in
// any case, so that the catalog is loaded with all that they may need.
func newRules(file string, location *time.Location, all []*Rule, anyCase bool) *Rules {
	r := &Rules{file: file, location: location, all: all, named: map[schema.Name][]*Rule{}, databases: map[string]*Rule{}}
	for i, rule := range all {
		rule.index, rule.anyCase = i, anyCase
		r.databases[rule.table.database.text] = rule
		if rule.table.hasWildcard() {
			r.wildcards = append(r.wildcards, rule)
		} else {
			name := foldName(rule.table.name())
			r.named[name] = append(r.named[name], rule)
		}
	}
	return r
}

// All returns the rules in the file's order.
func (r *Rules) All() []*Rule { return slices.Clone(r.all) }

// Names returns each rule's name. No two are equal.
func (r *Rules) Names() []string {
	return r.each(func(rule *Rule) string { return rule.Name })
}

// Fingerprints identifies each rule by its meaning, for Environment.Accepted.
func (r *Rules) Fingerprints() []string { return r.each((*Rule).fingerprint) }

func (r *Rules) each(describe func(*Rule) string) []string {
	texts := make([]string, len(r.all))
	for i, rule := range r.all {
		texts[i] = describe(rule)
	}
	return texts
}

// Location is the zone in which TIMESTAMP values are spelled.
func (r *Rules) Location() *time.Location { return r.location }

// WatchesDatabase reports whether any table of the database could have a rule.
func (r *Rules) WatchesDatabase(database string) bool {
	for _, rule := range r.databases {
		if rule.table.matchesDatabase(database, rule.anyCase) {
			return true
		}
	}
	return false
}

// Watches reports whether the table has a rule.
func (r *Rules) Watches(table schema.Name) bool { return len(r.matching(table)) > 0 }

// matching returns the table's rules in the file's order.
func (r *Rules) matching(table schema.Name) []*Rule {
	var found []*Rule
	for _, candidates := range [][]*Rule{r.named[foldName(table)], r.wildcards} {
		for _, rule := range candidates {
			if rule.Matches(table) {
				found = append(found, rule)
			}
		}
	}
	slices.SortFunc(found, func(a, b *Rule) int { return a.index - b.index })
	return found
}

// Select returns the columns that the table's rules read, of those that this layout has.
func (r *Rules) Select(table *schema.Table) *rows.Selection {
	selection := &rows.Selection{Table: table}
	wanted := map[int]bool{}
	for _, rule := range r.matching(table.Name) {
		names := rule.Inputs()
		if rule.Filter != nil {
			names = append(names, rule.FilterColumns()...)
		}
		for _, name := range names {
			wanted[table.ColumnIndex(name)] = true
		}
		selection.Compare = selection.Compare || len(rule.ignore)+len(rule.columns) > 0 || rule.Filter != nil
	}
	delete(wanted, -1)
	selection.Columns = slices.Sorted(maps.Keys(wanted))
	return selection
}
