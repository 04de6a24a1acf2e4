// Package draft writes a first rules file for a database.
package draft

import (
	"context"
	"fmt"
	"strings"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/rulefile"
	"invalidator/mapping"
)

// Draft is a rules file in the making.
type Draft struct {
	// Notes say what was left out, and why.
	Notes []string `json:"-"`
	Rules []Rule   `json:"rules"`
}

// Rule is a drafted rule, with its fields named as in the file.
type Rule struct {
	Table string   `json:"table"`
	Keys  []string `json:"keys"`
	Sweep *bool    `json:"sweep,omitempty"`
}

// database is what a preset drafts from.
type database struct {
	source *mysqlconn.Server
	name   string
	tables []*schema.Table
	Draft
}

func (d *database) WatchesDatabase(name string) bool { return strings.EqualFold(name, d.name) }
func (d *database) Watches(table schema.Name) bool   { return d.WatchesDatabase(table.Database) }

var presets = map[string]func(context.Context, *database) error{
	"keys": draftPlain, "go-zero": draftGoZero, "wordpress": draftWordPress,
}

// New drafts rules that the source accepts as they are. The preset is keys, go-zero or wordpress.
func New(ctx context.Context, source *mysqlconn.Server, name, preset string) (Draft, error) {
	d := &database{source: source, name: name}
	catalog, err := schema.Load(ctx, source.DB, d)
	if err != nil {
		return Draft{}, err
	}
	d.name = catalog.Server().Fold(name)
	for table := range catalog.Tables() {
		if table.Name.Database == d.name {
			d.tables = append(d.tables, table)
		}
	}
	if d.tables == nil {
		return Draft{}, fmt.Errorf("the account sees no table in a database %q; check the name, and run GRANT SELECT ON %s.* TO '%s'",
			name, mysqlconn.Quote(name), source.Config.User)
	}
	if err := presets[preset](ctx, d); err != nil {
		return Draft{}, err
	}
	if d.Rules == nil {
		return Draft{}, fmt.Errorf("no rule can be drafted for %q, so write them by hand. %s", name, strings.Join(d.Notes[:min(5, len(d.Notes))], " "))
	}
	parsed, err := mapping.Parse("the draft", []byte(d.YAML()))
	if err != nil {
		return Draft{}, err
	}
	undecided, err := rulefile.Undecided(ctx, parsed, source.DB, catalog)
	for i, needed := range undecided {
		if needed {
			d.Rules[i].Sweep = new(false)
		}
	}
	return d.Draft, err
}

func (d *database) note(format string, args ...any) {
	d.Notes = append(d.Notes, fmt.Sprintf(format, args...))
}

// add takes the table as it is written in a rule.
func (d *database) add(table string, keys []string) {
	d.Rules = append(d.Rules, Rule{Table: quoted(d.name) + "." + table, Keys: keys})
}
