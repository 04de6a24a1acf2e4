package schema

import (
	"cmp"
	_ "embed"
	"slices"
	"strings"
)

type programKind string

const (
	view      programKind = "view"
	trigger   programKind = "trigger"
	function  programKind = "function"
	procedure programKind = "procedure"
)

type programID struct {
	Kind programKind `json:"kind"`
	Name Name        `json:"name"`
}

// identify knows that routines are named in any letter case on every server.
func identify(kind programKind, name Name) programID {
	if kind == function || kind == procedure {
		name.Table = strings.ToLower(name.Table)
	}
	return programID{kind, name}
}

func (id programID) compare(other programID) int {
	return cmp.Or(cmp.Compare(id.Kind, other.Kind), id.Name.compare(other.Name))
}

// events is a set of the things that can happen to a row.
type events uint8

const (
	inserts events = 1 << iota
	updates
	deletes
)

var eventNames = map[string]events{"insert": inserts, "update": updates, "delete": deletes}

func (r *reader) events() events {
	var all events
	for more := true; more; more = r.acceptAny("or", ",") {
		all |= eventNames[strings.ToLower(r.take())]
	}
	return all
}

// program is what a view, a trigger, a routine or a lone statement can reach.
// It is never modified once it is shared.
type program struct {
	programID
	// On and Events say what fires a trigger.
	On     Name   `json:"on,omitzero"`
	Events events `json:"events,omitempty"`
	// Hidden says that the body could not be read.
	Hidden bool    `json:"hidden,omitempty"`
	Writes []write `json:"writes,omitempty"`
	// Bases are the tables and views to which a write through a view can go.
	Bases []Name `json:"bases,omitempty"`
	// Uses are the routines that it may call and the views that it may read.
	Uses []programID `json:"uses,omitempty"`
}

// builtinWords holds the keywords and native functions that can come before a parenthesis.
//
//go:embed builtin.txt
var builtinWords string

// builtin maps each of those words to its section: the servers that have it.
var builtin = func() map[string]string {
	sections, section := map[string]string{}, ""
	for w := range strings.FieldsSeq(builtinWords) {
		if w[0] == '[' {
			section = w
		}
		sections[w] = section
	}
	return sections
}()

func (s Server) isBuiltin(name string) bool {
	section := builtin[strings.ToLower(name)]
	return section == "[both]" || section != "" && s.MariaDB == (section == "[mariadb]")
}

// program reads a CREATE statement from the word VIEW, TRIGGER, FUNCTION or PROCEDURE on.
func (r *reader) program() (p *program, ifAbsent bool) {
	kind := programKind(r.option())
	ifAbsent = r.ifNotExists()
	p = &program{programID: identify(kind, r.name())}
	switch kind {
	case trigger:
		r.next()
		p.Events = r.events()
		r.skipTo("on")
		r.next()
		r.database = p.Name.Database
		p.On = r.name()
		p.Name.Database, r.database = p.On.Database, p.On.Database
	case view:
		r.skipTo("as")
		r.next()
	default:
		r.database = p.Name.Database
	}
	if r.failed {
		return nil, false
	}
	p.read(r)
	return p, ifAbsent
}

// read adds what the rest of the text writes and uses. It needs no grammar of
// compound statements, since every write begins with a reserved word.
func (p *program) read(r *reader) {
	if p.Kind == view {
		p.Bases = append(p.Bases, r.viewBases()...)
	}
	for !r.done() {
		switch {
		case r.acceptAny("for", "on"):
			r.acceptAny("update", "delete")
		case r.accept("key", "update"):
		case r.accept("@"):
			r.next()
		case r.sees("insert", "("), r.sees("replace", "("):
			r.next()
		case r.at("insert", "replace", "update", "delete"), r.sees("load", "data"), r.sees("load", "xml"):
			ahead := *r
			p.Writes = append(p.Writes, ahead.writes()...)
			p.Hidden = p.Hidden || ahead.failed
			r.skipWriteHead()
		case r.accept("call"):
			p.use(procedure, r.name())
		case r.acceptAny("from", "join", "straight_join"):
			for _, source := range r.sourcesAhead() {
				p.use(view, source.table)
			}
		case r.acceptAny("as", "with", "recursive", "charset"), r.accept("character", "set"):
			// A list of columns can follow an alias, or LOAD DATA's charset.
			if r.atIdentifier() && !r.Server.isBuiltin(r.text) {
				r.next()
			}
		case r.atIdentifier() && !r.atNumber():
			p.readCall(r)
		default:
			r.next()
		}
	}
	p.Hidden, r.failed = p.Hidden || r.failed, false
}

func (r *reader) atNumber() bool { return strings.Trim(r.text, "0123456789") == "" }

// readCall steps over a name, and notes it if it calls a stored function.
func (p *program) readCall(r *reader) {
	first := r.token
	if r.next(); !r.at("(", ".") {
		return
	}
	if first.class == word && r.at("(") && r.Server.isBuiltin(first.text) {
		return
	}
	path := []string{r.value(first)}
	for r.accept(".") && r.atIdentifier() {
		path = append(path, r.take())
	}
	if r.at("(") && !r.atCommonTableColumns() {
		p.use(function, r.nameOf(path))
	}
}

// atCommonTableColumns recognises the list in "WITH a AS (…), b (x, y) AS (…)".
func (r *reader) atCommonTableColumns() bool {
	ahead := *r
	for ahead.next(); ahead.atIdentifier() || ahead.at(","); {
		ahead.next()
	}
	return ahead.sees(")", "as", "(")
}

func (p *program) use(kind programKind, name Name) {
	if id := identify(kind, name); !slices.Contains(p.Uses, id) {
		p.Uses = append(p.Uses, id)
	}
}
