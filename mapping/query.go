package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Query is a rule's lookup: one SELECT, cut at its :name parameters. It is never modified.
type Query struct {
	// Text is the statement as it is written.
	Text string
	// Fragments are the SQL before, between and after the parameters, without comments.
	Fragments []string
	// Parameters holds a name for each gap between fragments.
	Parameters []string
	line       int
}

// sqlToken matches a string, a quoted name, a comment, a parameter, a word or one other character.
var sqlToken = regexp.MustCompile(`(?s)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|:?` + "`[^`]*`" +
	`|/\*.*?\*/|(?:#|--[ \t\r])[^\n]*|--(?:\n|$)|[:.@]?[\pL\pM\pN_$]+|\s+|/\*|.`)

func parseQuery(text string, line int) (*Query, error) {
	q := &Query{Text: text, line: line}
	var fragment strings.Builder
	previous := "("
	selects := false
	for _, token := range sqlToken.FindAllString(text, -1) {
		word := strings.ToUpper(token)
		switch {
		case strings.HasPrefix(word, "/*!"), strings.HasPrefix(word, "/*M!"):
			return nil, errors.New("a lookup cannot hold a /*! comment; write its SQL plainly")
		case word == "/*", word == "'", word == `"`, word == "`":
			return nil, fmt.Errorf("in the lookup, a %s is never closed", word)
		case strings.HasPrefix(word, "/*+"):
			fragment.WriteString(token)
			continue
		case strings.TrimSpace(word) == "", word[0] == '#', strings.HasPrefix(word, "--"), strings.HasPrefix(word, "/*"):
			if !strings.HasSuffix(fragment.String(), " ") {
				fragment.WriteByte(' ')
			}
			continue
		case previous == ";", !selects && word != "(" && word != "SELECT" && word != "WITH":
			return nil, errors.New("a lookup must be one SELECT")
		case word == "INTO", word == "UPDATE", word == "DELETE", word == "LOCK", previous == "FOR" && word == "SHARE":
			return nil, fmt.Errorf("a lookup must be one SELECT that neither writes nor locks; take out its %s", word)
		case word == "?", word == "{":
			return nil, errors.New("in a lookup, write a column's value as :name")
		case word[0] == ':' && len(word) > 1:
			q.Fragments, q.Parameters = append(q.Fragments, fragment.String()), append(q.Parameters, strings.Trim(token, ":`"))
			fragment.Reset()
		case word != ";":
			fragment.WriteString(token)
		}
		previous, selects = word, selects || word != "("
	}
	if !selects {
		return nil, errors.New("a lookup must be one SELECT")
	}
	q.Fragments = append(q.Fragments, strings.TrimRight(fragment.String(), " "))
	return q, nil
}
