package mapping

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxTemplate bounds the text of one template, in bytes.
const maxTemplate = 4096

// template is a key as it is written: literal text, placeholders and, in a pattern, stars.
type template []part

// part is one of a literal, a placeholder's name with its filters, or a star.
type part struct {
	literal string
	name    string
	filters []filter
	star    bool
}

// parseTemplate reads a key. With stars, * is a wildcard and \* a literal star.
func parseTemplate(text string, stars bool) (template, error) {
	if len(text) > maxTemplate {
		return nil, fmt.Errorf("a template is longer than %d bytes", maxTemplate)
	}
	var t template
	var literal []byte
	flush := func() {
		if len(literal) > 0 {
			t, literal = append(t, part{literal: string(literal)}), nil
		}
	}
	for s := (scanner{text}); s.rest != ""; {
		switch {
		case s.take("{{"):
			literal = append(literal, '{')
		case s.take("}}"):
			literal = append(literal, '}')
		case stars && s.take(`\*`):
			literal = append(literal, '*')
		case stars && s.take("*"):
			flush()
			t = append(t, part{star: true})
		case s.take("}"):
			return nil, fmt.Errorf("in %q: a } closes nothing; write }} for a literal brace", text)
		case s.take("{"):
			placeholder, err := s.placeholder()
			if err != nil {
				return nil, fmt.Errorf("in %q: %w", text, err)
			}
			flush()
			t = append(t, placeholder)
		default:
			literal, s.rest = append(literal, s.rest[0]), s.rest[1:]
		}
	}
	flush()
	return t, nil
}

// names lists the placeholders' names.
func (t template) names() []string {
	var names []string
	for _, p := range t {
		if p.name != "" {
			names = append(names, p.name)
		}
	}
	return names
}

func (t template) hasLiteral() bool {
	return slices.ContainsFunc(t, func(p part) bool { return p.literal != "" })
}

var bracedWord = regexp.MustCompile(`\{\s*([^{}|]*?)\s*(\|[^{}]*)?\}`)

// bracedWords lists each word that the template spells as {{word}}.
func (t template) bracedWords() []string {
	var words []string
	for _, p := range t {
		for _, match := range bracedWord.FindAllStringSubmatch(p.literal, -1) {
			words = append(words, match[1])
		}
	}
	return words
}

// meaning is equal for templates that differ only in spacing, quoting or the case of names.
func (t template) meaning() string {
	var text strings.Builder
	for _, p := range t {
		fmt.Fprintf(&text, "%q%q%t", p.literal, strings.ToLower(p.name), p.star)
		for _, f := range p.filters {
			fmt.Fprintf(&text, "|%s%q", f.name, f.args)
		}
	}
	return text.String()
}

// scanner consumes a template from the left.
type scanner struct{ rest string }

func (s *scanner) take(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

// punctuation takes a mark and the spaces before it.
func (s *scanner) punctuation(mark string) bool {
	s.rest = strings.TrimLeft(s.rest, " ")
	return s.take(mark)
}

// word takes quoted text, in which a doubled quote is a quote, or else bare text up to a stop.
func (s *scanner) word(quotes, stops string) (string, error) {
	s.rest = strings.TrimLeft(s.rest, " ")
	if span(s.rest, quotes, 1) == 0 {
		end := strings.IndexAny(s.rest, stops)
		if end < 0 {
			end = len(s.rest)
		}
		word := strings.TrimSpace(s.rest[:end])
		s.rest = s.rest[end:]
		return word, nil
	}
	quote := s.rest[:1]
	var pieces []string
	for s.take(quote) {
		piece, rest, closed := strings.Cut(s.rest, quote)
		if !closed {
			return "", fmt.Errorf("a %s is never closed", quote)
		}
		pieces, s.rest = append(pieces, piece), rest
	}
	return strings.Join(pieces, quote), nil
}

// placeholder reads what follows an opening brace.
func (s *scanner) placeholder() (part, error) {
	name, err := s.word("`", "{|}")
	if err != nil {
		return part{}, err
	}
	p := part{name: name}
	for s.punctuation("|") {
		f, err := s.filter()
		if err != nil {
			return part{}, err
		}
		p.filters = append(p.filters, f)
	}
	switch {
	case !s.punctuation("}"):
		return part{}, errors.New("a { is never closed; write {{ for a literal brace")
	case name == "":
		return part{}, errors.New("a placeholder names no column; write {{}} for literal braces")
	case len(p.filters) > maxFilters:
		return part{}, fmt.Errorf("a placeholder has more than %d filters", maxFilters)
	}
	return p, nil
}

func (s *scanner) filter() (filter, error) {
	name, _ := s.word("", "(|}") // only a quoted word can fail
	var args []string
	if s.punctuation("(") && !s.punctuation(")") {
		for more := true; more; more = s.punctuation(",") {
			arg, err := s.word(`'"`, ",)}")
			if err != nil {
				return filter{}, err
			}
			args = append(args, arg)
		}
		if !s.punctuation(")") {
			return filter{}, fmt.Errorf("the arguments of %q lack their )", name)
		}
	}
	return newFilter(strings.ToLower(name), args)
}
