package schema

import "slices"

// maxShadowed bounds the temporary tables that are remembered.
const maxShadowed = 1000

// rowless are the objects whose statements change no table's columns or rows.
var rowless = []string{
	"index", "user", "role", "event", "server", "tablespace", "undo", "logfile", "resource", "spatial", "unique", "fulltext",
	"vector", "sequence", "instance", "package", "library", "aggregate",
}

func (e *edit) create() {
	replace := e.accept("or", "replace")
	temporary := e.accept("temporary")
	e.skipCharacteristics()
	switch {
	case e.accept("table"):
		e.createTable(replace, temporary)
	case e.acceptAny("database", "schema"):
		e.createDatabase(replace)
	case e.at("view", "trigger", "function", "procedure"):
		e.createProgram()
	case !e.at(rowless...):
		e.fail()
	}
}

// skipCharacteristics steps over what can come between the verb and the kind of object.
func (e *edit) skipCharacteristics() {
	if e.at("algorithm", "definer", "sql", "json") {
		e.skipTo("view", "trigger", "function", "procedure", "event", "package")
	}
	e.acceptAny("online", "offline")
}

func (e *edit) alter() {
	e.skipCharacteristics()
	ignore := e.accept("ignore")
	e.accept("online")
	switch {
	case e.accept("table"):
		e.alterTable(ignore)
	case e.acceptAny("database", "schema"):
		e.alterDatabase()
	case e.at("view"):
		e.createProgram()
	case !e.at("function", "procedure") && !e.at(rowless...):
		e.fail()
	}
}

func (e *edit) drop() {
	temporary := e.accept("temporary")
	switch {
	case e.acceptAny("table", "tables"):
		e.ifExists()
		for _, name := range e.names() {
			if temporary {
				e.unshadow(name)
			} else {
				e.dropTable(name)
			}
		}
	case e.acceptAny("database", "schema"):
		e.ifExists()
		e.dropDatabase(e.Host.Fold(e.identifier()))
	case e.at("view", "trigger", "function", "procedure"):
		kind := programKind(e.option())
		e.ifExists()
		for _, name := range e.names() {
			e.dropProgram(identify(kind, name))
		}
	case e.accept("index"):
		e.ifExists()
		if primary := e.option() == "primary"; primary && e.accept("on") {
			e.finishAlter(&alteration{name: e.name(), dropsPrimary: true})
		}
	case !e.at(rowless...):
		e.fail()
	}
}

func (e *edit) createProgram() {
	if p, ifAbsent := e.program(); p != nil && (!ifAbsent || e.programs[p.programID] == nil) {
		e.own()
		e.programs[p.programID] = p
	}
}

func (e *edit) dropProgram(id programID) {
	if e.programs[id] != nil {
		e.own()
		delete(e.programs, id)
	}
}

func (e *edit) createDatabase(replace bool) {
	ifAbsent := e.ifNotExists()
	name := e.Host.Fold(e.identifier())
	if replace {
		e.dropDatabase(name)
	}
	if _, known := e.Databases[name]; known && ifAbsent || !e.follows(name) {
		return
	}
	inherited := e.Collation
	if e.serverCharset != "" && e.serverCharset != charsetOf(inherited) {
		inherited = e.Collations[e.serverCharset]
	}
	e.own()
	// Every trigger that it gets will be in the binlog, whatever the grants.
	e.Databases[name] = database{Collation: e.resolve(e.databaseOptions(), inherited)}
}

func (e *edit) alterDatabase() {
	name := e.database
	if !e.at("default", "character", "charset", "collate") {
		name = e.Host.Fold(e.identifier())
	}
	if d, known := e.Databases[name]; known {
		e.own()
		d.Collation = e.resolve(e.databaseOptions(), d.Collation)
		e.Databases[name] = d
	}
}

func (r *reader) databaseOptions() (options encoding) {
	for !r.done() {
		if !r.encodingOption(&options) {
			r.next()
		}
	}
	return options
}

func (e *edit) dropDatabase(name string) {
	for _, t := range e.before.indexed().sorted {
		if t.Name.Database == name {
			e.widen(t.Name)
			e.remove(t.Name, Name{})
		}
	}
	for id := range e.before.programs {
		if id.Name.Database == name {
			e.dropProgram(id)
		}
	}
	for table, g := range e.before.gone {
		if table.Database == name && g.Successor != (Name{}) {
			e.abandonCutOvers(g.Successor)
		}
	}
	if _, known := e.Databases[name]; known {
		e.own()
		delete(e.Databases, name)
	}
}

// shadow notes a temporary table. The binlog does not say whose it is, so until
// it is dropped, DDL on its name may mean either table.
func (e *edit) shadow(name Name) {
	if e.tables[name] != nil {
		e.own()
		e.Shadowed = append(e.Shadowed[max(0, len(e.Shadowed)+1-maxShadowed):], name)
	}
}

func (e *edit) unshadow(name Name) {
	if i := slices.Index(e.Shadowed, name); i >= 0 {
		e.own()
		e.Shadowed = slices.Delete(e.Shadowed, i, i+1)
	}
}

func (e *edit) isShadowed(name Name) bool { return slices.Contains(e.Shadowed, name) }
