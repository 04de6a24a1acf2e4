package mapping

import (
	"fmt"
	"regexp"
	"strings"

	"invalidator/canal/schema"
)

// reservedDatabases are never matched by a wildcard.
var reservedDatabases = []string{"invalidator", "mysql", "sys", "information_schema", "performance_schema"}

// tablePattern is a rule's `table`.
type tablePattern struct {
	database, table namePattern
	// captures names the {parts} of both halves, in order.
	captures []string
}

// namePattern matches a database's name or a table's.
type namePattern struct {
	text string
	// exact and folded are nil unless the text has a wildcard.
	exact, folded *regexp.Regexp
}

var nameWildcard = regexp.MustCompile(`\*+|\{[^{}|*]+\}`)

func parseTablePattern(text string) (tablePattern, error) {
	s := scanner{text}
	database, databaseErr := s.word("`", ".")
	dotted := s.punctuation(".")
	table, tableErr := s.word("`", ".")
	if databaseErr != nil || tableErr != nil || !dotted || database == "" || table == "" || s.rest != "" || len(text) > maxName {
		return tablePattern{}, fmt.Errorf("write the table %q as database.table", text)
	}
	if strings.ContainsAny(nameWildcard.ReplaceAllString(database, "")+nameWildcard.ReplaceAllString(table, ""), "{}") {
		return tablePattern{}, fmt.Errorf("in the table %q, braces must hold one name, as in wp_{blog}_posts", text)
	}
	var p tablePattern
	p.database, p.table = p.compile(database), p.compile(table)
	for i, name := range p.captures {
		if indexFold(p.captures, name) != i {
			return tablePattern{}, fmt.Errorf("the table %q has {%s} twice; give each part its own name", text, name)
		}
	}
	return p, nil
}

func (p *tablePattern) compile(text string) namePattern {
	wildcards := nameWildcard.FindAllString(text, -1)
	if wildcards == nil {
		return namePattern{text: text}
	}
	var expression strings.Builder
	for i, literal := range nameWildcard.Split(text, -1) {
		expression.WriteString(regexp.QuoteMeta(strings.ToValidUTF8(literal, "?")))
		switch {
		case i == len(wildcards):
		case wildcards[i][0] == '*':
			expression.WriteString(".*")
		default:
			expression.WriteString("(.+?)")
			p.captures = append(p.captures, strings.Trim(wildcards[i], "{ }"))
		}
	}
	anchored := "^" + expression.String() + "$"
	return namePattern{text, regexp.MustCompile("(?s)" + anchored), regexp.MustCompile("(?si)" + anchored)}
}

func (p tablePattern) String() string { return p.name().String() }

func (p tablePattern) name() schema.Name {
	return schema.Name{Database: p.database.text, Table: p.table.text}
}

func (p tablePattern) hasWildcard() bool { return p.database.exact != nil || p.table.exact != nil }

func (p tablePattern) matchesDatabase(database string, anyCase bool) bool {
	return p.database.matches(database, anyCase) && (p.database.exact == nil || indexFold(reservedDatabases, database) < 0)
}

func (p tablePattern) matches(name schema.Name, anyCase bool) bool {
	return p.table.matches(name.Table, anyCase) && p.matchesDatabase(name.Database, anyCase)
}

// captured returns the value of each capture in a name that matches.
func (p tablePattern) captured(name schema.Name, anyCase bool) []string {
	return append(p.database.captured(name.Database, anyCase), p.table.captured(name.Table, anyCase)...)
}

func (p namePattern) expression(anyCase bool) *regexp.Regexp {
	if anyCase {
		return p.folded
	}
	return p.exact
}

func (p namePattern) matches(name string, anyCase bool) bool {
	if p.exact == nil {
		return name == p.text || anyCase && strings.EqualFold(name, p.text)
	}
	return p.expression(anyCase).MatchString(name)
}

func (p namePattern) captured(name string, anyCase bool) []string {
	if p.exact == nil {
		return nil
	}
	return p.expression(anyCase).FindStringSubmatch(name)[1:]
}

func foldName(name schema.Name) schema.Name {
	return schema.Name{Database: strings.ToLower(name.Database), Table: strings.ToLower(name.Table)}
}
