package schema

import (
	"cmp"
	"slices"
)

// maxColumns is the servers' own limit.
const maxColumns = 4096

// elements are what CREATE TABLE declares, or ALTER TABLE adds.
type elements struct {
	columns   []columnChange
	keys      []ForeignKey
	primary   []string
	options   encoding
	engine    string
	versioned bool
}

// columnChange adds a column, or replaces the one that is named old.
type columnChange struct {
	definition
	old string
	// optional is MariaDB's IF EXISTS or IF NOT EXISTS.
	optional bool
	// renameOnly keeps all of the old column but its name.
	renameOnly bool
}

func (e *edit) createTable(replace, temporary bool) {
	ifAbsent := e.ifNotExists()
	name := e.name()
	if e.failed {
		return
	}
	query := *e.reader
	for !query.done() && !query.at("select") {
		query.next()
	}
	switch {
	case temporary:
		e.shadow(name)
	case ifAbsent && e.tables[name] != nil:
	default:
		if replace {
			e.dropTable(name)
		}
		if e.wants(name) {
			e.defineTable(name, !query.done())
		}
	}
	*e.reader = query
	e.run()
}

// defineTable reads what follows the name. A row-format log spells out the
// columns of CREATE ... SELECT and has its rows; a statement-format one has neither.
func (e *edit) defineTable(name Name, selects bool) {
	if e.gone[name].Successor != (Name{}) {
		e.widen(name)
	}
	t := &Table{Name: name}
	if e.accept("like") || e.accept("(", "like") {
		source := e.name()
		t = e.copyOf(source, name)
		t.Uncertain = t.Uncertain || e.isShadowed(source)
	} else if filled := e.declare(t); filled || selects {
		t.Uncertain = t.Uncertain || selects
		e.widen(name)
	}
	e.store(t)
}

// copyOf returns an empty table like source.
func (e *edit) copyOf(source, name Name) *Table {
	t := cmp.Or(e.tables[source], &Table{Uncertain: true}).clone()
	t.Name, t.ForeignKeys = name, nil
	return t
}

// declare reads a table's elements and options, and reports whether it is born with rows.
func (e *edit) declare(t *Table) (filled bool) {
	var all elements
	if e.accept("(") {
		e.elementList(&all, t.Name, false)
	}
	for !e.done() && !e.at("partition", "as", "select", "table", "values", "with") || e.sees("with", "system") {
		if !e.tableOption(&all) {
			e.skip()
		}
	}
	inherited, known := e.Databases[t.Name.Database]
	t.Collation, t.Engine = e.resolve(all.options, inherited.Collation), cmp.Or(all.engine, "innodb")
	for _, change := range all.columns {
		t.Columns = append(t.Columns, e.column(change.definition, t.Collation))
	}
	t.addConstraints(all, 0)
	// CREATE ... TABLE, VALUES and WITH are queries too.
	queries := !e.done() && !e.at("partition")
	t.Uncertain = e.failed || e.charsetInDoubt || queries || len(t.Columns) == 0 || !known && t.Collation == ""
	return e.failed || queries || !keepsRows(t.Engine) && t.Engine != "blackhole"
}

// elementList reads to the closing parenthesis.
func (r *reader) elementList(all *elements, table Name, optional bool) {
	for more := true; more; more = r.accept(",") {
		if !r.constraint(all, table) {
			all.columns = append(all.columns, columnChange{definition: r.definition(table), optional: optional})
		}
		if len(all.columns) > maxColumns {
			r.fail()
		}
	}
	r.expect(")")
}

// constraint reads an element that is not a column, if there is one.
func (r *reader) constraint(all *elements, table Name) bool {
	var name string
	named := r.accept("constraint")
	if r.ifNotExists(); named && !r.at("primary", "foreign", "unique", "check") {
		name = r.identifier()
	}
	switch {
	case r.accept("primary", "key"):
		r.skipTo("(")
		all.primary = r.columnList()
	case r.accept("foreign", "key"):
		if r.ifNotExists(); !r.at("(") {
			if index := r.identifier(); r.Server.MariaDB {
				name = cmp.Or(name, index)
			}
		}
		key := ForeignKey{Name: name, Columns: r.columnList()}
		r.expect("references")
		all.keys = append(all.keys, r.references(key, table))
	case named, r.at("key", "index", "unique", "fulltext", "spatial", "check"),
		r.sees("period", "for"), r.sees("period", "if"), r.atVectorIndex():
	default:
		return false
	}
	r.skipItem()
	return true
}

func (r *reader) atVectorIndex() bool {
	return r.sees("vector", "index") || r.sees("vector", "key") || r.sees("vector", "(")
}

// tableOption reads one of the options that matter here.
func (r *reader) tableOption(all *elements) bool {
	switch {
	case r.encodingOption(&all.options):
	case r.accept("engine"):
		all.engine = r.option()
	case r.accept("with", "system", "versioning"):
		all.versioned = true
	default:
		return false
	}
	return true
}

// addConstraints adds all's keys, once its columns are in place.
func (t *Table) addConstraints(all elements, lastKeyNumber int) {
	var keys []ForeignKey
	t.Versioned = t.Versioned || all.versioned
	for _, change := range all.columns {
		if t.Versioned = t.Versioned || change.versioned; change.key != nil {
			keys = append(keys, *change.key)
		}
	}
	for i := range t.Columns {
		c := &t.Columns[i]
		if c.Primary = c.Primary || containsFold(all.primary, c.Name); c.Primary {
			c.Nullable = false
		}
	}
	// Other engines accept foreign keys and ignore them, but the server's default engine is not known.
	if t.Engine != "myisam" && t.Engine != "aria" && t.Engine != "memory" {
		keys = slices.DeleteFunc(append(keys, all.keys...), func(key ForeignKey) bool { return t.foreignKeyIndex(key.Name) >= 0 })
		t.addForeignKeys(keys, lastKeyNumber)
	}
}

// keepsRows reports whether an engine stores the rows that it is given, and no others.
func keepsRows(engine string) bool {
	return slices.Contains([]string{"innodb", "myisam", "aria", "memory", "heap", "rocksdb", "archive", "csv"}, engine)
}
