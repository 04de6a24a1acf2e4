package schema

import "slices"

// Gone returns the last layouts of the watched tables that were dropped or renamed, sorted by name.
func (c *Catalog) Gone() []*Table {
	var tables []*Table
	for _, g := range c.gone {
		tables = append(tables, g.Table)
	}
	slices.SortFunc(tables, func(a, b *Table) int { return a.Name.compare(b.Name) })
	return tables
}
