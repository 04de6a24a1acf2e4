package check

import (
	"cmp"
	"context"
	"regexp"
	"strings"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/mapping"
)

// checkLookups warns of each table that a lookup reads and no rule watches.
func (c *checker) checkLookups(ctx context.Context, rules *mapping.Rules, catalog *schema.Catalog) {
	var existing map[schema.Name]bool
	for rule, table := range rules.WithLookups(catalog) {
		if existing == nil {
			existing = c.listTables(ctx, catalog.Server())
		}
		for _, name := range mentioned(rule.Lookup, table.Name.Database) {
			if name = catalog.Server().FoldName(name); existing[name] && !rules.Watches(name) {
				c.add(Warning, "lookup", "add a rule that deletes the same keys when rows of that table, or of the tables behind that view, change",
					"rule %s: its lookup reads %s, which has no rule, so a change there deletes nothing", rule.Name, name)
			}
		}
	}
}

func (c *checker) listTables(ctx context.Context, server schema.Server) map[schema.Name]bool {
	records, err := mysqlconn.Records(ctx, c.Source, "SELECT TABLE_SCHEMA AS d, TABLE_NAME AS t FROM information_schema.TABLES")
	c.failed("lookup", err)
	names := map[schema.Name]bool{}
	for _, record := range records {
		names[server.FoldName(schema.Name{Database: record["d"], Table: record["t"]})] = true
	}
	return names
}

const identifier = "(`(?:[^`]|``)+`|[\\pL\\pM\\pN_$]+)"

var tablePlace = regexp.MustCompile(`(?i)(?:\bFROM\b|JOIN\b|,)[\s(]*(?:` + identifier + `\s*\.\s*)?` + identifier)

// mentioned returns each name that stands where a table could. Some are columns.
func mentioned(query *mapping.Query, database string) []schema.Name {
	unquote := func(name string) string { return strings.ReplaceAll(strings.Trim(name, "`"), "``", "`") }
	var names []schema.Name
	seen := map[schema.Name]bool{}
	for _, match := range tablePlace.FindAllStringSubmatch(strings.Join(query.Fragments, "?"), -1) {
		name := schema.Name{Database: cmp.Or(unquote(match[1]), database), Table: unquote(match[2])}
		if !seen[name] {
			names, seen[name] = append(names, name), true
		}
	}
	return names
}
