package schema

import (
	"regexp"
	"slices"
	"strings"
)

// An online schema change copies table t, keeps the copy current, moves t
// aside and gives the copy its name, in one statement or in two:
//
//	gh-ost                   copy _t_gho   aside _t_del or _t_TIMESTAMP_del
//	pt-online-schema-change  copy _t_new   aside _t_old, or t is dropped
//
// The latter adds underscores until a name is free, and has triggers named pt_osc_*.
var (
	ghostAside   = regexp.MustCompile(`^_(.+?)(_\d{14})?_del$`)
	perconaAside = regexp.MustCompile(`^_+(.+)_old$`)
	scratchName  = regexp.MustCompile(`^_+(.+?)((_\d{14})?_del|_gho|_ghc|_old|_new)$`)
)

// successor returns the copy that will replace a table that is moved aside, if there is one.
func (e *edit) successor(table, aside Name) Name {
	if aside.Database != table.Database || !strings.HasPrefix(aside.Table, "_") {
		return Name{}
	}
	if mirror := e.mirror(table); mirror != (Name{}) {
		return mirror
	}
	var candidates []string
	if m := ghostAside.FindStringSubmatch(aside.Table); m != nil && m[1] == table.Table {
		candidates = []string{"_" + table.Table + "_gho"}
	} else if m := perconaAside.FindStringSubmatch(aside.Table); m != nil && m[1] == strings.TrimLeft(table.Table, "_") {
		candidates = []string{"___" + table.Table + "_new", "__" + table.Table + "_new", "_" + table.Table + "_new"}
	}
	for _, candidate := range candidates {
		if name := (Name{table.Database, candidate}); e.tables[name] != nil {
			return name
		}
	}
	return Name{}
}

// mirror returns the copy that pt-online-schema-change's triggers keep current, if there is one.
func (e *edit) mirror(table Name) Name {
	triggers := e.before.indexed().triggers[table]
	i := slices.IndexFunc(triggers, func(p *program) bool {
		return strings.HasPrefix(p.Name.Table, "pt_osc_") && len(p.Writes) > 0 && e.tables[p.Writes[0].Table] != nil
	})
	if i < 0 || e.tables[table] != e.before.tables[table] {
		return Name{}
	}
	return triggers[i].Writes[0].Table
}

// isScratch reports whether a table is a tool's copy of a watched one, which a
// rule with a wildcard in its table watches only by accident.
func (e *edit) isScratch(name Name) bool {
	m := scratchName.FindStringSubmatch(name.Table)
	return m != nil && e.tables[Name{name.Database, m[1]}] != nil && e.scope.Watches(Name{name.Database, m[1]})
}

// abandonCutOvers widens the tables that were waiting for a copy that will not come.
func (e *edit) abandonCutOvers(successor Name) {
	for name, g := range e.gone {
		if g.Successor == successor {
			e.own()
			e.retire(g.Table, Name{})
			e.widen(name)
		}
	}
}
