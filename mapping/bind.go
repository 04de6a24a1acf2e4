package mapping

import (
	"errors"
	"fmt"
	"slices"

	"invalidator/canal/schema"
)

// Environment is what rules are checked against.
type Environment struct {
	Catalog *schema.Catalog
	// Unwatched names tables that the catalog leaves out, as database.table, to
	// suggest one where the database is misspelled.
	Unwatched []string
	// Caches names the caches. Nil leaves a rule's `cache` unchecked.
	Caches []string
	// LookupColumns describes each lookup, by its rule's name.
	LookupColumns map[string]Description
	// Omitted lists, by table, the columns that the server's global row image
	// can leave out of an update or delete.
	Omitted map[schema.Name][]string
	// Accepted holds the fingerprints of rules that were in use before. The
	// schema is no reason to refuse those.
	Accepted []string
}

// Description is what a lookup returns, or why the server will not run it.
type Description struct {
	Columns []schema.Column
	Err     error
}

// Problem says what is the matter with one rule.
type Problem struct {
	Rule   string
	Reason string
}

// maxRefusals bounds the rules that one error tells of.
const maxRefusals = 10

// Bind checks the rules against a server, and returns them ready to map its
// changes. The error has a line, starting with file:line, for each bad rule.
func (r *Rules) Bind(env Environment) (*Rules, error) {
	all := make([]*Rule, len(r.all))
	for i, rule := range r.all {
		all[i] = new(*rule)
	}
	bound := newRules(r.file, r.location, all, env.Catalog.Server().LowerCaseNames)
	tables := bound.tables(env.Catalog)
	var refusals []error
	for i, rule := range all {
		rule.described = env.LookupColumns[rule.Name]
		if len(tables[i]) > 0 {
			rule.typical = tables[i][0]
		} else {
			rule.typical = env.Catalog.Last(rule.table.name())
		}
		if f := rule.refusal(env, tables[i]); f != nil {
			refusals = append(refusals, errorAt(r.file, f.line, "%s", f.reason))
		}
		if len(refusals) == maxRefusals {
			break
		}
	}
	if refusals != nil {
		return nil, errors.Join(refusals...)
	}
	return bound, nil
}

// Broken returns the rules whose table or column has gone or become unusable,
// and those whose wildcard matches no table.
func (r *Rules) Broken(catalog *schema.Catalog) []Problem {
	var problems []Problem
	for i, tables := range r.tables(catalog) {
		rule := r.all[i]
		if f := rule.misfit(catalog, tables, nil); f != nil {
			problems = append(problems, Problem{rule.Name, f.reason})
		} else if tables == nil {
			problems = append(problems, Problem{rule.Name, fmt.Sprintf("no table matches %q", rule.table)})
		}
	}
	return problems
}

// tables returns each rule's tables, in one pass over the catalog.
func (r *Rules) tables(catalog *schema.Catalog) [][]*schema.Table {
	tables := make([][]*schema.Table, len(r.all))
	for table := range catalog.Tables() {
		for _, rule := range r.matching(table.Name) {
			tables[rule.index] = append(tables[rule.index], table)
		}
	}
	return tables
}

// fault is a reason to refuse a rule, and the line to blame.
type fault struct {
	line   int
	reason string
}

func faultAt(line int, format string, args ...any) *fault {
	return &fault{line, fmt.Sprintf(format, args...)}
}

func (r *Rule) refusal(env Environment, tables []*schema.Table) *fault {
	if r.Cache != "" && env.Caches != nil && !slices.Contains(env.Caches, r.Cache) {
		return faultAt(r.Line, "no --redis NAME=URL gives a cache named %q%s", r.Cache, Suggest(r.Cache, env.Caches))
	}
	if len(env.Accepted) > 0 && slices.Contains(env.Accepted, r.fingerprint()) {
		return nil
	}
	if f := r.misfit(env.Catalog, tables, env.Unwatched); f != nil {
		return f
	}
	for _, table := range tables {
		s := r.scope(everyColumn(table))
		if f := s.slip(); f != nil {
			return f
		}
		if f := s.undecidedSweep(env); f != nil {
			return f
		}
	}
	return nil
}
