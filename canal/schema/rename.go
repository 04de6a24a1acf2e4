package schema

import "strings"

func (e *edit) renameTables() {
	e.acceptAny("table", "tables")
	optional := e.ifExists()
	for more := true; more; more = e.accept(",") {
		from := e.name()
		e.skipWait()
		e.expect("to")
		if to := e.name(); !e.failed && (!optional || e.tables[from] != nil || !e.follows(from.Database) || e.isView(from)) {
			e.rename(from, to)
		}
	}
}

func (e *edit) isView(name Name) bool { return e.programs[programID{view, name}] != nil }

func (e *edit) rename(from, to Name) {
	if e.isShadowed(from) {
		e.doubt(from)
		e.doubt(to)
		return
	}
	t, successor := e.tables[from], e.successor(from, to)
	cutOver := e.gone[to].Successor == from && t != nil
	e.movePrograms(from, to)
	if e.isView(to) {
		e.widen(to)
		return
	}
	if successor == (Name{}) && !cutOver {
		e.widen(from)
	}
	if cutOver && impliesRewrite(e.gone[to].Table, t) || !cutOver && successor == (Name{}) {
		e.widen(to)
	}
	if !cutOver {
		e.abandonCutOvers(from)
	}
	switch {
	case t != nil:
		e.remove(from, successor)
		e.store(t.renamed(to))
	case e.wants(to):
		e.store(&Table{Name: to, Uncertain: true})
	}
	e.editReferences(from, func(key *ForeignKey) { key.Parent = to })
}

// renamed returns the table under another name, which the generated names of its keys follow.
func (t *Table) renamed(name Name) *Table {
	next := t.clone()
	keys := next.ForeignKeys
	next.Name, next.ForeignKeys = name, nil
	for i, key := range keys {
		if suffix, ok := strings.CutPrefix(key.Name, generatedKeyPrefix(t.Name)); ok {
			keys[i].Name = generatedKeyPrefix(name) + suffix
		}
	}
	next.addForeignKeys(keys, 0)
	return next
}

// movePrograms renames a view, or has a table's triggers follow it.
func (e *edit) movePrograms(from, to Name) {
	for id, p := range e.programs {
		moved := *p
		switch {
		case id == programID{view, from}:
			moved.Name = to
		case p.On == from:
			moved.On = to
		default:
			continue
		}
		e.dropProgram(id)
		e.programs[moved.programID] = &moved
	}
}

func (e *edit) dropTable(name Name) {
	if e.failed {
		return
	}
	// pt-online-schema-change drops a table, in place of moving it aside, only for its children's sake.
	var successor Name
	if len(e.before.References(name)) > 0 {
		successor = e.mirror(name)
	}
	if successor == (Name{}) && e.tables[name] != nil && !e.isScratch(name) {
		e.widen(name)
	}
	e.abandonCutOvers(name)
	e.remove(name, successor)
	for id, p := range e.programs {
		if p.On == name {
			e.dropProgram(id)
		}
	}
}

func (e *edit) remove(name, successor Name) {
	t := e.tables[name]
	if t == nil {
		return
	}
	e.own()
	delete(e.tables, name)
	e.altered[name] = true
	if e.scope.Watches(name) {
		e.retire(t, successor)
	}
}
