package schema

import (
	"fmt"
	"slices"
	"strings"
)

// reach follows a statement-format write to every table that it can change.
type reach struct {
	*edit
	seenWrites    map[string]bool
	seenPrograms  map[programID]bool
	seenDatabases map[string]bool
}

// run widens what the rest of the statement writes.
func (e *edit) run() {
	var statement program
	statement.read(e.reader)
	r := reach{e, map[string]bool{}, map[programID]bool{}, map[string]bool{}}
	if statement.Hidden {
		for name := range e.mentioned() {
			r.write(write{Table: name, Events: inserts | updates | deletes})
		}
	}
	r.body(&statement)
}

func (r reach) body(p *program) {
	for _, w := range p.Writes {
		r.write(w)
	}
	for _, id := range p.Uses {
		r.call(id)
	}
}

// call takes a routine that cannot be read to write anything in its database.
func (r reach) call(id programID) {
	if r.seenPrograms[id] {
		return
	}
	r.seenPrograms[id] = true
	p := r.programs[id]
	if id.Kind != view && (p == nil || p.Hidden) {
		r.anythingIn(id.Name.Database)
	}
	if p != nil {
		r.body(p)
	}
}

func (r reach) anythingIn(database string) {
	if r.seenDatabases[database] {
		return
	}
	r.seenDatabases[database] = true
	tables := r.before.indexed().sorted
	first, _ := slices.BinarySearchFunc(tables, database, func(t *Table, database string) int {
		return strings.Compare(t.Name.Database, database)
	})
	for _, t := range tables[first:] {
		if t.Name.Database != database {
			break
		}
		r.write(write{Table: t.Name, Events: inserts | updates | deletes})
	}
}

func (r reach) write(w write) {
	if v := r.programs[programID{view, w.Table}]; v != nil {
		r.writeThrough(v, w)
		return
	}
	t := r.tables[w.Table]
	if t != nil && w.IfPresent && !t.Uncertain && !slices.ContainsFunc(w.Columns, t.mayHave) {
		return
	}
	if !r.before.TriggersVisible(w.Table.Database) {
		r.anythingIn(w.Table.Database)
	}
	for _, p := range r.before.indexed().triggers[w.Table] {
		if p.Events&w.Events != 0 {
			w.Columns = nil // a trigger can assign any
			r.call(p.programID)
		}
	}
	r.change(w)
}

func (t *Table) mayHave(column string) bool {
	return t.ColumnIndex(column) >= 0 || t.ColumnIndex("") >= 0
}

func (r reach) writeThrough(v *program, w write) {
	if !r.isNew(write{Table: w.Table, Events: w.Events}) {
		return
	}
	r.call(v.programID)
	if v.Hidden {
		r.anythingIn(v.Name.Database)
	}
	for _, base := range v.Bases {
		r.write(write{Table: base, Events: w.Events})
	}
}

func (r reach) isNew(w write) bool {
	key := fmt.Sprintf("%q %q %d %q", w.Table.Database, w.Table.Table, w.Events, w.Columns)
	seen := r.seenWrites[key]
	r.seenWrites[key] = true
	return !seen
}

// change widens a table and follows its cascades, which fire no triggers.
func (r reach) change(w write) {
	r.widen(w.Table)
	references := r.before.References(w.Table)
	if len(references) == 0 || !r.isNew(w) {
		return
	}
	for _, ref := range references {
		child := write{Table: ref.Child.Name, Columns: ref.Key.Columns}
		if w.Events&deletes != 0 && ref.Key.OnDelete == Cascade {
			child.Events |= deletes
		}
		if w.Events&deletes != 0 && ref.Key.OnDelete == SetNull ||
			w.Events&updates != 0 && ref.Key.OnUpdate != "" && w.mayAssign(r.tables[w.Table], ref.Key.ParentColumns) {
			child.Events |= updates
		}
		if child.Events != 0 {
			r.change(child)
		}
	}
}

// mayAssign counts in the columns that the server itself can set in an update.
func (w write) mayAssign(t *Table, columns []string) bool {
	if w.Columns == nil || columns == nil || t == nil || t.Uncertain {
		return true
	}
	return slices.ContainsFunc(columns, func(name string) bool {
		i := t.ColumnIndex(name)
		return i < 0 || t.Columns[i].Generated != "" || t.Columns[i].Kind == Timestamp || t.Columns[i].Kind == DateTime ||
			containsFold(w.Columns, name)
	})
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}
