package schema

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"invalidator/internal/mysqlconn"
)

// loader adds what the server has now to contents that are not shared yet.
type loader struct {
	contents
	db *sql.DB
	// loaded lists the tables that were stored.
	loaded []Name
}

// Load reads the catalog as it is now, as far as the account can see it.
func Load(ctx context.Context, db *sql.DB, scope Scope) (*Catalog, error) {
	return (&Catalog{contents: emptyContents()}).Reload(ctx, db, scope)
}

// Reload reads everything anew, for when statements may have been missed. It
// remembers the columns and the watched tables that have gone.
func (c *Catalog) Reload(ctx context.Context, db *sql.DB, scope Scope) (*Catalog, error) {
	l := &loader{contents: emptyContents(), db: db}
	if err := l.loadSettings(ctx); err != nil {
		return nil, err
	}
	if err := l.loadScope(ctx, scope); err != nil {
		return nil, err
	}
	if err := l.loadPrograms(ctx); err != nil {
		return nil, err
	}
	next := l.contents
	next.tables, next.gone, next.Departures = maps.Clone(c.tables), maps.Clone(c.gone), c.Departures
	for _, t := range c.indexed().sorted {
		if l.tables[t.Name] == nil {
			if delete(next.tables, t.Name); scope.Watches(t.Name) {
				next.retire(t, Name{})
			}
		}
	}
	for _, t := range l.tables {
		next.putIfChanged(t)
	}
	return &Catalog{contents: next}, nil
}

// Extend adds the tables that a grown scope needs, and returns their names.
// What is known stays as it is. With nothing to add it returns c.
func (c *Catalog) Extend(ctx context.Context, db *sql.DB, scope Scope) (*Catalog, []Name, error) {
	l := &loader{contents: c.clone(), db: db}
	if err := l.loadScope(ctx, scope); err != nil {
		return nil, nil, err
	}
	if len(l.loaded) == 0 && len(l.Databases) == len(c.Databases) {
		return c, nil, nil
	}
	if err := l.loadPrograms(ctx); err != nil {
		return nil, nil, err
	}
	slices.SortFunc(l.loaded, Name.compare)
	return &Catalog{contents: l.contents}, l.loaded, nil
}

// Refresh reads one table anew, and any ancestors that it has gained. It
// returns c if the server has the same layout, or shows no such table.
func (c *Catalog) Refresh(ctx context.Context, db *sql.DB, name Name) (*Catalog, error) {
	l := &loader{contents: c.clone(), db: db}
	name = c.Host.FoldName(name)
	found, err := l.describe(ctx, name)
	if err != nil {
		return nil, err
	}
	if found[name] == nil || !l.putIfChanged(found[name]) {
		return c, nil
	}
	l.loaded = []Name{name}
	if err := l.loadAncestors(ctx); err != nil {
		return nil, err
	}
	return &Catalog{contents: l.contents}, nil
}

// putIfChanged is put, but a layout that is as it was keeps its pointer.
func (c *contents) putIfChanged(t *Table) bool {
	before := c.tables[t.Name]
	if c.put(t); reflect.DeepEqual(before, t) {
		c.tables[t.Name] = before
	}
	return c.tables[t.Name] == t
}

func (l *loader) loadSettings(ctx context.Context) (err error) {
	if l.Host, err = Inspect(ctx, l.db); err != nil {
		return err
	}
	err = mysqlconn.EachRow(ctx, l.db, func(row []string) { l.Collations[row[0]], l.Collation = row[1], row[2] },
		`SELECT CHARACTER_SET_NAME, DEFAULT_COLLATE_NAME, @@global.collation_server FROM information_schema.CHARACTER_SETS`)
	if err != nil {
		return fmt.Errorf("list charsets: %w", err)
	}
	return nil
}

// loadScope adds what is missing of the watched databases.
func (l *loader) loadScope(ctx context.Context, scope Scope) error {
	grants, err := l.triggerGrants(ctx)
	if err != nil {
		return err
	}
	watched := map[string]database{}
	err = mysqlconn.EachRow(ctx, l.db, func(row []string) {
		if name := l.Host.Fold(row[0]); scope.WatchesDatabase(name) {
			watched[name] = database{Collation: row[1], TriggersHidden: !grants.cover(name)}
		}
	}, `SELECT SCHEMA_NAME, DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA
		WHERE SCHEMA_NAME NOT IN ('information_schema', 'performance_schema')`)
	if err != nil {
		return fmt.Errorf("list databases: %w", err)
	}
	for name, found := range watched {
		if _, known := l.Databases[name]; known {
			err = l.loadUnknownWatched(ctx, name, scope)
		} else {
			l.Databases[name] = found
			err = l.loadMissing(ctx, Name{Database: name})
		}
		if err != nil {
			return err
		}
	}
	return l.loadAncestors(ctx)
}

// loadUnknownWatched finds the tables that a later grant has made visible.
func (l *loader) loadUnknownWatched(ctx context.Context, database string, scope Scope) error {
	var missing []Name
	err := mysqlconn.EachRow(ctx, l.db, func(row []string) {
		name := Name{database, l.Host.Fold(row[0])}
		if l.tables[name] == nil && l.programs[programID{view, name}] == nil && scope.Watches(name) {
			missing = append(missing, name)
		}
	}, `SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = ?`, database)
	if err != nil {
		return fmt.Errorf("list the tables of %s: %w", database, err)
	}
	for _, name := range missing {
		if err := l.loadMissing(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (l *loader) loadMissing(ctx context.Context, filter Name) error {
	found, err := l.describe(ctx, filter)
	for name, t := range found {
		if l.tables[name] == nil {
			l.put(t)
			l.loaded = append(l.loaded, name)
		}
	}
	return err
}

// loadAncestors follows the foreign keys of the loaded tables. A parent that
// the account cannot see is Uncertain, so that its changes still reach its children.
func (l *loader) loadAncestors(ctx context.Context) error {
	for i := 0; i < len(l.loaded); i++ {
		for _, key := range l.tables[l.loaded[i]].ForeignKeys {
			if l.tables[key.Parent] != nil {
				continue
			}
			if err := l.loadMissing(ctx, key.Parent); err != nil {
				return err
			}
			if l.tables[key.Parent] == nil && key.ChangesRows() {
				l.put(&Table{Name: key.Parent, Uncertain: true})
			}
		}
	}
	return nil
}
