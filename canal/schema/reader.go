package schema

import (
	"slices"
	"strconv"
	"strings"
)

// reader walks a statement one token at a time, so a statement of any size
// takes no memory. A copy of it is a bookmark. After fail it is at the end.
type reader struct {
	lexer
	token
	// database is where unqualified names are.
	database string
	failed   bool
}

func newReader(text, database string, d dialect) *reader {
	r := &reader{lexer: lexer{rest: text, dialect: d}, database: d.Server.Fold(database)}
	r.next()
	return r
}

func (r *reader) next() { r.token = r.scan() }

func (r *reader) fail() { r.failed, r.rest, r.token = true, "", token{} }

func (r *reader) done() bool { return r.class == endOfText }

// at reports whether the token is one of these keywords or symbols.
func (r *reader) at(words ...string) bool {
	if r.class != word && r.class != symbol {
		return false
	}
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(r.text) && strings.EqualFold(w, r.text) })
}

// accept steps over the words if all of them come next, in this order.
func (r *reader) accept(words ...string) bool {
	ahead := *r
	for _, w := range words {
		if !ahead.at(w) {
			return false
		}
		ahead.next()
	}
	*r = ahead
	return true
}

// acceptAny steps over one of the words.
func (r *reader) acceptAny(words ...string) bool {
	found := r.at(words...)
	if found {
		r.next()
	}
	return found
}

// sees reports whether accept would succeed.
func (r *reader) sees(words ...string) bool {
	ahead := *r
	return ahead.accept(words...)
}

func (r *reader) expect(words ...string) {
	if !r.accept(words...) {
		r.fail()
	}
}

// skip steps over one token, or over a whole group in parentheses.
func (r *reader) skip() {
	for depth := 0; !r.done(); {
		if r.at("(") {
			depth++
		} else if r.at(")") {
			depth--
		}
		if r.next(); depth <= 0 {
			return
		}
	}
}

// skipTo stops at the first of the words outside parentheses, or at the end.
func (r *reader) skipTo(words ...string) {
	for !r.done() && !r.at(words...) {
		r.skip()
	}
}

// atItemEnd reports whether an item of a comma-separated list ends here.
func (r *reader) atItemEnd() bool { return r.done() || r.at(",", ")", ";") }

func (r *reader) skipItem() { r.skipTo(",", ")", ";") }

func (r *reader) atIdentifier() bool { return r.class == word || r.class == quotedName }

func (r *reader) identifier() string {
	if !r.atIdentifier() {
		r.fail()
	}
	return r.take()
}

// take returns the token's value and steps over it.
func (r *reader) take() string {
	value := r.value(r.token)
	r.next()
	return value
}

// option reads a setting's value, after an optional "=", in lower case.
func (r *reader) option() string {
	r.accept("=")
	return strings.ToLower(r.take())
}

func (r *reader) number() int {
	n, err := strconv.ParseUint(r.take(), 10, 32)
	if err != nil {
		r.fail()
	}
	return int(n)
}

// path reads identifiers joined by dots. The "*" of "t.*" is left out.
func (r *reader) path() []string {
	parts := []string{r.identifier()}
	for r.accept(".") && !r.accept("*") {
		parts = append(parts, r.identifier())
	}
	return parts
}

// name reads the name of a table, view, trigger or routine.
func (r *reader) name() Name {
	r.accept(".")
	return r.nameOf(r.path())
}

func (r *reader) nameOf(path []string) Name {
	if len(path) == 1 {
		return Name{r.database, r.Server.Fold(path[0])}
	}
	return r.Server.FoldName(Name{path[0], path[1]})
}

func (r *reader) names() []Name {
	names := []Name{r.name()}
	for r.accept(",") {
		names = append(names, r.name())
	}
	return names
}

// columnList reads "(a, b(10) DESC)".
func (r *reader) columnList() []string {
	var columns []string
	for r.expect("("); !r.done(); {
		columns = append(columns, r.identifier())
		if r.skipItem(); !r.accept(",") {
			break
		}
	}
	r.expect(")")
	return columns
}

func (r *reader) ifExists() bool { return r.accept("if", "exists") }

func (r *reader) ifNotExists() bool { return r.accept("if", "not", "exists") }

// skipWait steps over MariaDB's lock timeout.
func (r *reader) skipWait() {
	if r.accept("wait") {
		r.next()
	}
	r.accept("nowait")
}
