package schema

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
)

// Bounds on what a catalog remembers of the past.
const (
	maxGoneTables    = 20_000
	maxFormerColumns = 256
)

// Scope says which tables have rules.
type Scope interface {
	// WatchesDatabase reports whether any table of the database could be watched.
	WatchesDatabase(database string) bool
	Watches(table Name) bool
}

// Catalog is what is known of a server's tables at one point of the binlog:
// every table of the watched databases, their foreign-key ancestors, and the
// views, triggers and routines through which a statement can reach them. It is
// never modified, and is safe for concurrent use.
type Catalog struct {
	contents

	indexOnce sync.Once
	index     index
}

type contents struct {
	settings
	tables   map[Name]*Table
	gone     map[Name]goneTable
	programs map[programID]*program
}

// settings are the parts of a catalog that are stored as they are.
type settings struct {
	Host Server `json:"server"`
	// Collation is the default of new databases.
	Collation string `json:"collation"`
	// Collations holds each charset's default.
	Collations map[string]string   `json:"collations"`
	Databases  map[string]database `json:"databases"`
	// Shadowed has an entry for each temporary table that has a real one's name.
	Shadowed []Name `json:"shadowed,omitempty"`
	// Departures counts the tables that have gone.
	Departures int `json:"departures,omitempty"`
}

type database struct {
	Collation      string `json:"collation"`
	TriggersHidden bool   `json:"triggers_hidden,omitempty"`
}

// goneTable is a watched table that was dropped or renamed.
type goneTable struct {
	Table *Table `json:"table"`
	Order int    `json:"order"`
	// Successor is the copy that an online schema change is about to put in its place.
	Successor Name `json:"successor,omitzero"`
}

// index is derived from a catalog's contents on first use.
type index struct {
	sorted   []*Table
	children map[Name][]Reference
	triggers map[Name][]*program
}

// Reference is a foreign key together with the table that declares it.
type Reference struct {
	Child *Table
	Key   ForeignKey
}

// Server returns the settings that the server had when the catalog was loaded.
func (c *Catalog) Server() Server { return c.Host }

// WithServer returns the catalog for a server whose settings have changed.
func (c *Catalog) WithServer(server Server) *Catalog {
	changed := &Catalog{contents: c.contents}
	changed.Host = server
	return changed
}

// Table returns a table's layout, or nil if it is not known.
func (c *Catalog) Table(name Name) *Table { return c.tables[c.Host.FoldName(name)] }

// Last is Table, but also knows watched tables that were dropped or renamed.
func (c *Catalog) Last(name Name) *Table { return c.last(c.Host.FoldName(name)) }

// Gone returns the last layouts of the watched tables that were dropped or renamed, sorted by name.
func (c *Catalog) Gone() []*Table {
	var tables []*Table
	for _, g := range sortedValues(c.gone, Name.compare) {
		tables = append(tables, g.Table)
	}
	return tables
}

// Tables yields every table, sorted by name.
func (c *Catalog) Tables() iter.Seq[*Table] { return slices.Values(c.indexed().sorted) }

// IsView reports whether the name is that of a view.
func (c *Catalog) IsView(name Name) bool {
	return c.programs[programID{view, c.Host.FoldName(name)}] != nil
}

// TriggersVisible reports whether the catalog has all triggers of a database.
func (c *Catalog) TriggersVisible(database string) bool {
	return !c.Databases[c.Host.Fold(database)].TriggersHidden
}

// References returns the foreign keys that point at a table. The caller must not modify them.
func (c *Catalog) References(parent Name) []Reference {
	return c.indexed().children[c.Host.FoldName(parent)]
}

func (c *Catalog) indexed() *index {
	c.indexOnce.Do(func() {
		c.index = index{sortedValues(c.tables, Name.compare), map[Name][]Reference{}, map[Name][]*program{}}
		for _, t := range c.index.sorted {
			for _, key := range t.ForeignKeys {
				c.index.children[key.Parent] = append(c.index.children[key.Parent], Reference{t, key})
			}
		}
		for _, p := range c.programs {
			if p.Kind == trigger {
				c.index.triggers[p.On] = append(c.index.triggers[p.On], p)
			}
		}
	})
	return &c.index
}

func emptyContents() contents {
	return contents{
		settings{Collations: map[string]string{}, Databases: map[string]database{}},
		map[Name]*Table{}, map[Name]goneTable{}, map[programID]*program{},
	}
}

func (c *contents) last(name Name) *Table { return cmp.Or(c.tables[name], c.gone[name].Table) }

// clone returns contents that may be modified. Tables and programs are shared.
func (c *contents) clone() contents {
	next := contents{c.settings, maps.Clone(c.tables), maps.Clone(c.gone), maps.Clone(c.programs)}
	next.Databases, next.Shadowed = maps.Clone(c.Databases), slices.Clone(c.Shadowed)
	return next
}

// put stores a table that is not shared yet, and has it remember the columns
// that its name had before.
func (c *contents) put(t *Table) {
	t.Former = nil
	if before := c.last(t.Name); before != nil {
		for _, column := range slices.Concat(before.Former, before.Columns) {
			if column.Name != "" && t.ColumnIndex(column.Name) < 0 {
				t.Former = append(t.Former, column)
			}
		}
		t.Former = t.Former[max(0, len(t.Former)-maxFormerColumns):]
	}
	c.tables[t.Name] = t
	delete(c.gone, t.Name)
}

// retire keeps the last layout of a table that has gone.
func (c *contents) retire(t *Table, successor Name) {
	c.Departures++
	c.gone[t.Name] = goneTable{t, c.Departures, successor}
	if len(c.gone) > maxGoneTables {
		maps.DeleteFunc(c.gone, func(_ Name, g goneTable) bool { return g.Order <= c.Departures-maxGoneTables/2 })
	}
}

func sortedValues[K comparable, V any](m map[K]V, compare func(a, b K) int) []V {
	values := make([]V, 0, len(m))
	for _, key := range slices.SortedFunc(maps.Keys(m), compare) {
		values = append(values, m[key])
	}
	return values
}
