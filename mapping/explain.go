package mapping

import (
	"fmt"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Explain maps one row, as if it were inserted, and says why each rule that
// gave nothing did so. The row has a value for each of the table's columns.
func (r *Rules) Explain(table *schema.Table, row []rows.Value) (Output, []Problem) {
	selection := everyColumn(table)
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
	return out, silent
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
