package schema

import (
	"slices"
	"strings"
)

// write is a change that a statement may make to a table or through a view.
type write struct {
	Table  Name   `json:"table"`
	Events events `json:"events"`
	// Columns are those that an update assigns. Nil means any.
	Columns []string `json:"columns,omitempty"`
	// IfPresent says that a join assigns Columns without naming their table.
	IfPresent bool `json:"if_present,omitempty"`
}

// source is a table in a FROM clause.
type source struct {
	table Name
	alias string
}

func (r *reader) skipModifiers() {
	for r.at("low_priority", "high_priority", "delayed", "ignore") {
		r.next()
	}
}

// skipWriteHead steps over a write's verb, and over a target that could pass for a call.
func (r *reader) skipWriteHead() {
	if r.acceptAny("update", "delete") {
		return
	}
	r.insertTarget()
}

// insertTarget reads INSERT, REPLACE or LOAD DATA up to and including the table.
func (r *reader) insertTarget() write {
	w := write{Events: inserts}
	if r.accept("load") {
		r.skipTo("replace", "into")
	}
	if r.accept("replace") {
		w.Events |= deletes
	}
	r.accept("insert")
	r.skipModifiers()
	r.accept("into")
	r.accept("table")
	w.Table = r.name()
	return w
}

// writes reads one INSERT, REPLACE, LOAD DATA, UPDATE or DELETE.
func (r *reader) writes() []write {
	switch {
	case r.accept("update"):
		return r.updateTargets()
	case r.accept("delete"):
		return r.deleteTargets()
	}
	w := r.insertTarget()
	for r.skipTo("duplicate", ";"); r.accept("duplicate"); r.skipTo("duplicate", ";") {
		if r.accept("key", "update") {
			w.Events |= updates
			for _, path := range r.assignments() {
				w.Columns = append(w.Columns, path[len(path)-1])
			}
		}
	}
	return []write{w}
}

func (r *reader) updateTargets() []write {
	r.accept("low_priority")
	r.accept("ignore")
	sources := r.sources()
	r.expect("set")
	assigned := r.assignments()
	var writes []write
	for _, s := range sources {
		w := write{Table: s.table, Events: updates, IfPresent: len(sources) > 1}
		for _, path := range assigned {
			if last := len(path) - 1; last == 0 || len(sources) == 1 || s.answersTo(path[last-1]) {
				w.Columns = append(w.Columns, path[last])
				w.IfPresent = w.IfPresent && last == 0
			}
		}
		if w.Columns != nil {
			writes = append(writes, w)
		}
	}
	if writes == nil {
		r.fail()
	}
	return writes
}

// assignments reads "a = 1, t.b = 2" and returns the left sides.
func (r *reader) assignments() [][]string {
	var paths [][]string
	for more := true; more; more = r.accept(",") {
		paths = append(paths, r.path())
		r.skipTo(",", ";", "where", "order", "returning")
	}
	return paths
}

func (r *reader) deleteTargets() []write {
	r.skipModifiers()
	if !r.sees("quick", ".") && !r.sees("quick", ",") && r.accept("quick") {
		r.skipModifiers()
	}
	if !r.accept("history", "from") {
		r.accept("from")
	}
	targets := r.sources()
	if r.acceptAny("from", "using") {
		named := targets
		targets = slices.DeleteFunc(r.sources(), func(s source) bool {
			return !slices.ContainsFunc(named, func(target source) bool { return s.answersTo(target.table.Table) })
		})
	}
	if len(targets) == 0 {
		r.fail()
	}
	var writes []write
	for _, s := range targets {
		writes = append(writes, write{Table: s.table, Events: deletes})
	}
	return writes
}

func (s source) answersTo(name string) bool { return strings.EqualFold(s.alias, name) }

// afterSources are the reserved words that end a list of tables.
var afterSources = []string{";", "set", "where", "from", "group", "having", "order", "limit", "union", "into", "returning", "select"}

// sources reads a list of joined tables, leaving out subqueries.
func (r *reader) sources() []source {
	var sources []source
	joined := false
	for depth, atTable := 0, true; !r.done() && !r.at(afterSources...); {
		switch {
		case atTable && (r.sees("(", "select") || r.sees("(", "with") || r.sees("(", "values") || r.sees("(", "table")):
			r.skip()
			atTable = false
		case atTable && r.accept("("):
			depth++
		case atTable && (r.accept("{", "oj") || r.accept("lateral", "(")):
			r.fail()
		case atTable && (r.atIdentifier() || r.at(".")):
			sources, atTable = append(sources, r.source()), false
		case r.at(")") && depth == 0, r.at("using") && !joined:
			return sources
		case r.accept(")"):
			depth--
		case r.accept("for", "join"), r.accept("for", "order"), r.accept("for", "group"):
		case r.accept("for", "portion"):
			r.skipTo("to")
		case r.accept("."):
			r.next()
		default:
			atTable = r.at(",", "join", "straight_join")
			joined = joined || r.at("join", "straight_join")
			r.skip()
		}
	}
	return sources
}

// afterTable are the reserved words that can follow a table in place of an alias.
var afterTable = []string{
	"join", "straight_join", "inner", "cross", "left", "right", "natural", "on", "using", "use", "force", "ignore", "for", "before",
}

func (r *reader) source() source {
	table := r.name()
	if r.accept("partition") {
		r.skip()
	}
	r.accept("as")
	if r.atIdentifier() && !r.at(afterTable...) && !r.at(afterSources...) {
		return source{table, r.take()}
	}
	return source{table, table.Table}
}

func (r *reader) sourcesAhead() []source {
	ahead := *r
	return ahead.sources()
}

// viewBases returns the tables of a view's outer FROM clause, and stays where it is.
func (r *reader) viewBases() []Name {
	ahead := *r
	for ahead.at("(") {
		ahead.next()
	}
	if !ahead.accept("table") {
		ahead.skipTo("from")
		ahead.next()
	}
	var bases []Name
	for _, s := range ahead.sources() {
		bases = append(bases, s.table)
	}
	return bases
}
