package draft

import (
	"context"
	"slices"
	"strings"

	"invalidator/canal/schema"
	"invalidator/mapping"
)

// addByUniqueKeys drafts a rule for each table. spell returns the templates for
// one unique key, or none if its columns have no known spelling.
func (d *database) addByUniqueKeys(ctx context.Context, spell func(*schema.Table, bool, []schema.Column) []string) error {
	unique, err := schema.UniqueKeys(ctx, d.source.DB, d.name)
	if err != nil {
		return err
	}
	const longestTable = 230
	for _, table := range d.tables {
		shown := mapping.Printable(table.Name.String())
		if strings.ContainsAny(table.Name.String(), "*{}") || len(table.Name.String()) > longestTable {
			d.note("%s has a name that only a wildcard can match.", shown)
			continue
		}
		var keys []string
		for _, key := range unique[table.Name.Table] {
			var templates []string
			if columns := table.ColumnsOf(key); columns != nil {
				templates = spell(table, key.Name == "PRIMARY", columns)
			}
			if templates == nil {
				d.note("%s: the key %s is left out, since its values have no one spelling.", shown, mapping.Printable(key.Name))
			}
			for _, template := range templates {
				if !slices.Contains(keys, template) {
					keys = append(keys, template)
				}
			}
		}
		if keys == nil {
			d.note("%s has no usable primary or unique key, and so no rule.", shown)
			continue
		}
		d.add(quoted(table.Name.Table), keys)
	}
	return nil
}

// draftPlain gives table:{id} for the primary key, and table:column:{column} for the others.
func draftPlain(ctx context.Context, d *database) error {
	return d.addByUniqueKeys(ctx, func(table *schema.Table, primary bool, columns []schema.Column) []string {
		key := table.Name.Table
		for _, column := range columns {
			if !primary {
				key += ":" + withoutBraces(column.Name)
			}
			if column.Kind == schema.Binary {
				key += ":{" + quoted(column.Name) + "|hex}"
			} else {
				key += ":{" + quoted(column.Name) + "}"
			}
		}
		return []string{key}
	})
}
