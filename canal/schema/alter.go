package schema

import (
	"cmp"
	"strings"
)

// alteration is an ALTER TABLE as it was read.
type alteration struct {
	elements
	name Name

	droppedColumns []columnChange
	droppedKeys    []string
	dropsPrimary   bool
	unversioned    bool
	// visibility holds the columns, in lower case, that are made visible or not.
	visibility map[string]bool
	// convertTo is the target of CONVERT TO CHARACTER SET.
	convertTo *encoding
	newName   Name
	// rewrites says that rows can change, whatever the columns do.
	rewrites bool
}

func (e *edit) alterTable(ignore bool) {
	optional := e.ifExists()
	a := &alteration{name: e.name(), rewrites: ignore, visibility: map[string]bool{}}
	if e.failed || optional && e.tables[a.name] == nil {
		return
	}
	for e.skipWait(); !e.done() && !e.at(";"); e.accept(",") {
		if e.alterClause(a); len(a.columns)+len(a.droppedColumns) > 2*maxColumns {
			e.fail()
		}
	}
	e.finishAlter(a)
}

// neutralClauses begin the clauses and options that change neither columns nor rows.
var neutralClauses = []string{
	"algorithm", "lock", "force", "enable", "disable", "with", "without", "comment", "auto_increment", "row_format",
	"key_block_size", "avg_row_length", "checksum", "table_checksum", "compression", "delay_key_write", "encryption",
	"encrypted", "encryption_key_id", "max_rows", "min_rows", "pack_keys", "page_checksum", "page_compressed",
	"page_compression_level", "stats_auto_recalc", "stats_persistent", "stats_sample_pages", "tablespace", "storage",
	"transactional", "autoextend_size", "engine_attribute", "secondary_engine", "secondary_engine_attribute",
	"secondary_load", "secondary_unload", "data", "index", "insert_method", "default",
}

func (e *edit) alterClause(a *alteration) {
	switch {
	case e.tableOption(&a.elements), e.partitionClause(a):
	case e.accept("add", "system", "versioning"):
		a.versioned = true
	case e.accept("add"):
		e.addClause(a)
	case e.accept("drop"):
		e.dropClause(a)
	case e.at("change", "modify"):
		renames := e.at("change")
		e.next()
		e.accept("column")
		change := columnChange{optional: e.ifExists()}
		if renames {
			change.old = e.identifier()
		}
		if change.definition = e.definition(a.name); !renames {
			change.old = change.Name
		}
		a.columns = append(a.columns, change)
	case e.accept("alter"):
		e.accept("column")
		if column := e.take(); e.sees("set", "visible") || e.sees("set", "invisible") {
			a.visibility[strings.ToLower(column)] = e.sees("set", "visible")
		}
		e.skipTo(",", ";", "partition")
	case e.accept("rename"):
		e.renameClause(a)
	case e.accept("convert", "to"):
		a.convertTo = cmp.Or(a.convertTo, &encoding{})
		for more := true; more; {
			more = e.encodingOption(a.convertTo)
		}
	case e.acceptAny("discard", "import"):
		a.rewrites = true
		e.skipTo(";")
	case e.accept("order", "by"):
		e.skipTo(";")
	case e.acceptAny(neutralClauses...):
		e.skipNeutral()
	case e.class == quotedName:
		// An option of the engine's own, as MariaDB spells it.
		e.next()
		e.expect("=")
		e.next()
	default:
		e.fail()
	}
}

// skipNeutral stops at the next option that matters, since options need no commas.
func (r *reader) skipNeutral() {
	for !r.atItemEnd() && !r.at("character", "charset", "collate", "engine", "union", "partition") && !r.sees("with", "system") {
		r.skip()
	}
}

func (r *reader) addClause(a *alteration) {
	if !r.accept("column") && r.constraint(&a.elements, a.name) {
		return
	}
	optional := r.ifNotExists()
	if r.accept("(") {
		r.elementList(&a.elements, a.name, optional)
	} else {
		a.columns = append(a.columns, columnChange{definition: r.definition(a.name), optional: optional})
	}
}

func (r *reader) dropClause(a *alteration) {
	switch {
	case r.accept("primary", "key"):
		a.dropsPrimary = true
	case r.accept("system", "versioning"):
		a.unversioned = true
	case r.accept("foreign", "key"), r.accept("constraint"):
		r.ifExists()
		a.droppedKeys = append(a.droppedKeys, r.identifier())
	case r.acceptAny("index", "key"):
		r.ifExists()
		a.dropsPrimary = r.option() == "primary" || a.dropsPrimary
	case r.at("check"), r.sees("period", "for"), r.sees("period", "if"):
		r.skipItem()
	default:
		r.accept("column")
		optional := r.ifExists()
		a.droppedColumns = append(a.droppedColumns, columnChange{old: r.identifier(), optional: optional})
		r.acceptAny("restrict", "cascade")
	}
}

func (r *reader) renameClause(a *alteration) {
	switch {
	case r.accept("column"):
		change := columnChange{optional: r.ifExists(), renameOnly: true}
		change.old = r.identifier()
		r.expect("to")
		change.Name = r.identifier()
		a.columns = append(a.columns, change)
	case r.at("index", "key"):
		r.skipItem()
	default:
		r.acceptAny("to", "as", "=")
		a.newName = r.name()
	}
}
