package mapping

import (
	"fmt"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Explain maps one row, as if it were inserted, and says why each rule that
// gave nothing did so. Values are by column name, written as in a `where`; a
// column without one is unknown.
func (r *Rules) Explain(table *schema.Table, values map[string]rows.Value) (Output, []Problem, error) {
	selection := everyColumn(table)
	row := make([]rows.Value, len(table.Columns))
	for name, value := range values {
		i := table.ColumnIndex(name)
		if i < 0 {
			return Output{}, nil, fmt.Errorf("%s has no column %q%s", table.Name, name, suggest(name, columnNames(table.Columns)))
		}
		if value.State == rows.Known {
			spelled, err := spell(table.Columns[i], string(value.Text))
			if err != nil {
				return Output{}, nil, err
			}
			value.Text = []byte(spelled)
		}
		row[i] = value
	}
	out := r.NewMapper().Map([]rows.Change{{Selection: selection, Op: rows.Insert, After: row}})

	gave := map[string]bool{}
	for _, inv := range out.Invalidations {
		gave[inv.Rule] = true
	}
	for _, lookup := range out.Lookups {
		gave[lookup.Rule()] = true
	}
	for _, owed := range out.Owed {
		gave[owed.Rule] = true
	}
	var silent []Problem
	for _, rule := range r.all {
		if !gave[rule.Name] {
			silent = append(silent, Problem{rule.Name, rule.whySilent(selection, row)})
		}
	}
	return out, silent, nil
}

func (r *Rule) whySilent(selection *rows.Selection, row []rows.Value) string {
	if !r.Matches(selection.Table.Name) {
		return "it is for " + r.Table()
	}
	if t := r.plan(selection).failed(row, new(scratch)); t != nil {
		return fmt.Sprintf("its where does not list this %s", t.name)
	}
	return "each of its keys has a part that is NULL"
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
