package check

import (
	"context"
	"fmt"
	"strings"

	"invalidator/canal"
	"invalidator/canal/cascade"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/mapping"
)

// checkRules looks for what makes accepted rules miss keys, or delete too many.
func (c *checker) checkRules(ctx context.Context, rules *mapping.Rules, catalog *schema.Catalog) {
	for _, problem := range rules.Broken(catalog) {
		c.add(Warning, "rules", "correct the rule or remove it; the daemon runs meanwhile, and alerts", "rule %s: %s", problem.Rule, problem.Reason)
	}
	c.checkVisibility(rules, catalog)
	for _, rule := range rules.All() {
		tables := rule.Tables(catalog)
		if len(tables) == 0 {
			continue
		}
		c.checkCascades(rule, tables, catalog)
		c.checkLetterCase(rule, rules.Keys(rule), tables[0])
	}
	c.checkLookups(ctx, rules, catalog)
}

func (c *checker) checkVisibility(rules *mapping.Rules, catalog *schema.Catalog) {
	grant := func(rights, on string) string {
		return fmt.Sprintf("run GRANT %s ON %s TO '%s'", rights, on, c.Source.Config.User)
	}
	seen := map[string]bool{}
	for _, table := range canal.Watched(catalog, rules) {
		if database := table.Name.Database; !seen[database] && !catalog.TriggersVisible(database) {
			c.add(Warning, "grants", grant("TRIGGER", mysqlconn.Quote(database)+".*"),
				"the triggers of %s cannot be seen, so any write there in statement format sweeps all its rules", database)
		}
		seen[table.Name.Database] = true
	}
	for table := range catalog.Tables() {
		if table.Uncertain {
			c.add(Warning, "grants", grant("SELECT", table.Name.Quoted()),
				"the columns of %s cannot be read, so each change there sweeps the rules that it can reach", table.Name)
		}
	}
}

// checkCascades names the first table only, since a wildcard's tables are mostly alike.
func (c *checker) checkCascades(rule *mapping.Rule, tables []*schema.Table, catalog *schema.Catalog) {
	for _, table := range tables {
		via, known, routine := cascade.Routine(catalog, table)
		if !routine || !rule.NeedsOtherThan(table, known) {
			continue
		}
		fix := "delete or update the child rows in the application before their parent"
		if len(known) > 0 {
			fix += ", or make the keys from " + strings.Join(known, " and ") + " alone"
		}
		outcome := "sweeps the rule's keys"
		if rule.WithholdsSweeps() {
			outcome, fix = "leaves keys stale until `invalidator sweep` runs", "set sweep: true, or "+fix
		}
		c.add(Warning, "cascade", fix, "rule %s: a delete in %s cascades to rows of %s that are not logged, and %s", rule.Name, via, table.Name, outcome)
		return
	}
}

func (c *checker) checkLetterCase(rule *mapping.Rule, keys []mapping.Key, table *schema.Table) {
	seen := map[int]bool{-1: true}
	for _, key := range keys {
		for _, name := range key.Unfolded {
			i := table.ColumnIndex(name)
			if seen[i] {
				continue
			}
			seen[i] = true
			if column := table.Columns[i]; column.Kind == schema.Text && strings.HasSuffix(column.Collation, "_ci") {
				c.add(Warning, "collation", "have the application make the value lower case, and write {"+name+"|lower}",
					"rule %s: %s is case-insensitive (%s), so a row can be cached under a spelling that is never deleted", rule.Name, name, column.Collation)
			}
		}
	}
}
