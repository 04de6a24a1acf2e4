package schema

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
)

// Effect is what a statement did, sorted by table.
type Effect struct {
	// Widened holds the watched tables in which any row may have changed. One
	// that has gone comes with its last layout. One whose columns have changed
	// comes with both layouts, since the keys in the cache have the old one's types.
	Widened []*Table
	// Altered names the tables whose layout the statement touches.
	Altered []Name
}

// edit follows one statement. It shares the catalog's contents until own is called.
type edit struct {
	contents
	*reader
	session
	before *Catalog
	scope  Scope

	owned, charsetInDoubt bool
	widened, altered      map[Name]bool
	// start is the statement's beginning.
	start reader
}

// Apply returns the catalog after a logged statement, which is c if nothing
// changed. It never fails: a statement that is not understood widens the tables
// that it may name, and leaves them Uncertain.
func (c *Catalog) Apply(statement Statement, scope Scope) (*Catalog, Effect) {
	e := &edit{
		contents: c.contents, session: readSession(statement.StatusVars), before: c, scope: scope,
		widened: map[Name]bool{}, altered: map[Name]bool{},
	}
	if e.uncommitted {
		return c, Effect{}
	}
	text := toUTF8(statement.SQL, e.clientCharset)
	if text != string(statement.SQL) && mayBeServersOwn(statement.SQL) {
		text, e.charsetInDoubt = string(statement.SQL), true
	}
	e.reader = newReader(text, statement.Database, dialect{c.Host, e.mode})
	e.start = *e.reader
	if e.statement(); e.failed {
		e.doubtMentioned()
	}

	effect := Effect{Altered: slices.SortedFunc(maps.Keys(e.altered), Name.compare)}
	for _, name := range slices.SortedFunc(maps.Keys(e.widened), Name.compare) {
		old, now := c.last(name), cmp.Or(e.last(name), &Table{Name: name, Uncertain: true})
		if old != nil && len(old.Columns) > 0 && !reflect.DeepEqual(old.Columns, now.Columns) {
			effect.Widened = append(effect.Widened, old)
		}
		effect.Widened = append(effect.Widened, now)
	}
	if !e.owned {
		return c, effect
	}
	return &Catalog{contents: e.contents}, effect
}

func (e *edit) statement() {
	for e.accept("set", "statement") {
		e.statementSettings()
	}
	switch {
	case e.accept("create"):
		e.create()
	case e.accept("alter"):
		e.alter()
	case e.accept("drop"):
		e.drop()
	case e.accept("rename", "user"):
	case e.accept("rename"):
		e.renameTables()
	case e.accept("truncate"):
		e.accept("table")
		e.widen(e.name())
	case e.accept("repair"):
		// A repair can lose rows, but InnoDB makes none.
		e.skipTo("table", "tables", "view")
		e.next()
		for _, name := range e.names() {
			if t := e.tables[name]; t == nil || t.Engine != "innodb" {
				e.widen(name)
			}
		}
	case e.accept("analyze") && !e.at("insert", "replace", "update", "delete", "select", "format"):
	case e.at("format", "insert", "replace", "update", "delete", "load", "with", "select", "do", "call", "("):
		e.run()
	case e.done(), e.at("savepoint", "release", "rollback", "commit", "begin", "start", "xa",
		"grant", "revoke", "set", "flush", "optimize", "install", "uninstall"):
	default:
		e.fail()
	}
}

// statementSettings reads MariaDB's "SET STATEMENT a = b FOR".
func (e *edit) statementSettings() {
	if e.skipTo("sql_mode", "for"); e.at("sql_mode") {
		e.sqlMode &^= modeStrict
	}
	e.skipTo("for")
	e.expect("for")
}

// own makes the contents safe to modify.
func (e *edit) own() {
	if !e.owned {
		e.contents, e.owned = e.clone(), true
	}
}

// store makes t the layout of its name.
func (e *edit) store(t *Table) {
	e.own()
	e.put(t)
	e.altered[t.Name] = true
	for _, key := range t.ForeignKeys {
		if e.tables[key.Parent] == nil && key.ChangesRows() && !e.follows(key.Parent.Database) {
			e.store(&Table{Name: key.Parent, Uncertain: true})
		}
	}
}

// follows reports whether the catalog keeps all tables of a database.
func (e *edit) follows(database string) bool {
	_, known := e.Databases[database]
	return known || e.scope.WatchesDatabase(database)
}

// wants reports whether a table of that name belongs in the catalog.
func (e *edit) wants(name Name) bool {
	return e.tables[name] != nil || e.follows(name.Database) || len(e.before.References(name)) > 0
}

func (e *edit) widen(name Name) {
	if e.scope.Watches(name) {
		e.widened[name] = true
	}
}

// doubt gives up on a table's layout and on its rows.
func (e *edit) doubt(name Name) {
	if t := e.tables[name]; t != nil {
		t = t.clone()
		t.Uncertain = true
		e.store(t)
	} else if e.scope.Watches(name) {
		e.store(&Table{Name: name, Uncertain: true})
	}
	e.widen(name)
}

func (e *edit) doubtMentioned() {
	for name := range e.mentioned() {
		if e.tables[name] != nil {
			e.doubt(name)
		}
	}
}

// mentioned returns the known tables and views whose name is anywhere in the statement.
func (e *edit) mentioned() map[Name]bool {
	names := map[Name]bool{}
	note := func(name Name) {
		if e.tables[name] != nil || e.before.IsView(name) {
			names[name] = true
		}
	}
	previous := ""
	for r := e.start; !r.done(); {
		if !r.atIdentifier() {
			r.next()
			continue
		}
		current := r.take()
		note(r.nameOf([]string{current}))
		note(r.nameOf([]string{previous, current}))
		previous = current
	}
	return names
}
