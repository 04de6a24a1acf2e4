package mapping

import (
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// misfit returns the first thing in the rule that does not fit its tables.
func (r *Rule) misfit(catalog *schema.Catalog, tables []*schema.Table, elsewhere []string) *fault {
	if tables == nil && !r.table.hasWildcard() {
		return r.missingTable(catalog, elsewhere)
	}
	for _, table := range tables {
		if f := r.scope(everyColumn(table)).misfit(); f != nil {
			return f
		}
	}
	return nil
}

// missingTable suggests one of the catalog's tables, or of those elsewhere.
func (r *Rule) missingTable(catalog *schema.Catalog, elsewhere []string) *fault {
	if catalog.IsView(r.table.name()) {
		return faultAt(r.tableLine, "%s is a view, and the binlog has only tables; write a rule for each table that it reads", r.table)
	}
	names := slices.Clone(elsewhere)
	for table := range catalog.Tables() {
		names = append(names, table.Name.String())
	}
	return faultAt(r.tableLine, "there is no table %q, or the account lacks the SELECT grant on it%s", r.table, Suggest(r.table.String(), names))
}

// everyColumn selects all of a table.
func everyColumn(table *schema.Table) *rows.Selection {
	selection := &rows.Selection{Table: table, Columns: make([]int, len(table.Columns))}
	for i := range selection.Columns {
		selection.Columns[i] = i
	}
	return selection
}

func (s *scope) misfit() *fault {
	rule := s.rule
	references := slices.Concat(rule.ignore, rule.columns)
	for _, c := range rule.where {
		references = append(references, c.reference)
	}
	for _, v := range rule.Verify {
		references = append(references, reference{v.Column, v.line})
	}
	if rule.Lookup != nil {
		for _, name := range rule.Lookup.Parameters {
			references = append(references, reference{name, rule.Lookup.line})
		}
	}
	for _, ref := range references {
		if s.inRow(ref.name).slot == unknownSlot {
			return s.missingColumn(ref, nil)
		}
	}
	if rule.described.Err != nil {
		return faultAt(rule.Lookup.line, "the lookup cannot run: %v", rule.described.Err)
	}
	for _, c := range rule.where {
		column := s.inRow(c.name).column
		if slices.Contains([]schema.Kind{schema.JSON, schema.Spatial, schema.Vector}, column.Kind) && c.values != nil {
			return faultAt(c.line, "where can compare the %s column %q only with null", column.Kind, c.name)
		}
		if _, err := c.compile(column, 0); err != nil {
			return faultAt(c.line, "in where, %v", err)
		}
	}
	for _, k := range rule.keys {
		if f := s.misfitIn(k.parts(), k.line, s.inKey); f != nil {
			return f
		}
	}
	if rule.Filter != nil {
		return s.misfitIn(rule.Filter.value, rule.Filter.line, s.inRow)
	}
	return nil
}

func (s *scope) missingColumn(ref reference, more []schema.Column) *fault {
	names := slices.Concat(columnNames(s.selection.Table.Columns), columnNames(more), s.rule.table.captures)
	return faultAt(ref.line, "%s has no column %q%s", s.selection.Table.Name, ref.name, Suggest(ref.name, names))
}

func (s *scope) misfitIn(t template, line int, resolve func(string) source) *fault {
	for _, p := range t {
		if p.name == "" {
			continue
		}
		from := resolve(p.name)
		if from.slot == unknownSlot {
			return s.missingColumn(reference{p.name, line}, s.rule.described.Columns)
		}
		if reason := unspellable(from.column, p.filters); reason != "" {
			return faultAt(line, "the %s column %q of %s %s", from.column.Type, p.name, s.selection.Table.Name, reason)
		}
	}
	return nil
}

// unspellable says why a column cannot be part of a key with these filters, if it cannot.
func unspellable(column schema.Column, filters []filter) string {
	var first string
	var takes []schema.Kind
	if i := slices.IndexFunc(filters, filter.changesText); i >= 0 {
		first, takes = filters[i].name, filters[i].takes
	}
	switch {
	case column.Kind == schema.JSON && first == "":
		return "has no one spelling; pick a value out of it with |json('$.name')"
	case !column.Kind.Exact() && first == "":
		return "has no one spelling, so it cannot be in a key; use another column, such as a generated one"
	case takes != nil && column.Kind != "" && !slices.Contains(takes, column.Kind),
		first == "mod" && column.Scale > 0,
		first == "uuid" && column.Type == "binary" && !slices.Contains([]int{0, 16, 32, 36}, column.Length):
		return "does not hold what the filter " + first + " takes"
	default:
		return ""
	}
}

// slip finds what can be read in one way, but was likely meant in another.
func (s *scope) slip() *fault {
	table := s.selection.Table
	for _, k := range s.rule.keys {
		for _, word := range k.parts().bracedWords() {
			if s.inRow(word).slot != unknownSlot || findColumn(s.rule.described.Columns, word).Name != "" {
				return faultAt(k.line, "%s", strings.ReplaceAll(
					"{{@}} is the literal text {@}; write {@} for the column's value, or {{{@}}} for its value in braces", "@", word))
			}
		}
		for _, name := range k.parts().names() {
			switch {
			case table.ColumnIndex(name) < 0:
			case indexFold(s.rule.table.captures, name) >= 0:
				return faultAt(k.line, "{%s} is both a column of %s and a part of its name; call that part something else", name, table.Name)
			case indexFold(s.looked, name) >= 0:
				return faultAt(k.line, "{%s} is both a column of %s and of the lookup; rename the lookup's with AS", name, table.Name)
			}
		}
	}
	return nil
}
