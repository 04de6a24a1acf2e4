package mapping

import (
	"iter"
	"strconv"
	"strings"
)

// Pattern is a key in which some parts are wildcards, each of a shape. It is a
// comparable value, and its zero value is the empty literal.
type Pattern struct {
	// encoded is a list in which literals and encoded shapes alternate, from a
	// literal on. A last literal that is empty is left out.
	encoded list
}

// Literal returns the pattern that matches s and nothing else.
func Literal(s string) Pattern {
	var b patternBuilder
	b.literal = []byte(s)
	return b.pattern()
}

// Exact returns the one key that a pattern without wildcards matches.
func (p Pattern) Exact() (string, bool) {
	literal, rest := p.encoded.cut()
	if rest != "" {
		return "", false
	}
	return literal, true
}

// Glob returns a pattern for SCAN MATCH that finds every key that p matches,
// and others that only Match can tell apart.
func (p Pattern) Glob() string {
	var glob strings.Builder
	starred := false
	for literal, wildcard := range p.parts() {
		glob.WriteString(globEscaper.Replace(literal))
		if wildcard != "" && (literal != "" || !starred) {
			glob.WriteByte('*')
			starred = true
		}
	}
	return glob.String()
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// String shows each wildcard as * and is safe to print on a terminal.
func (p Pattern) String() string {
	var text strings.Builder
	for literal, wildcard := range p.parts() {
		quoted := strconv.Quote(literal)
		text.WriteString(strings.ReplaceAll(quoted[1:len(quoted)-1], "*", `\*`))
		if wildcard != "" {
			text.WriteByte('*')
		}
	}
	return text.String()
}

// Match reports whether the key's wildcard parts have their shapes and the
// rest is equal. Its time is linear in the key's length.
func (p Pattern) Match(key string) bool {
	prefix, rest := p.encoded.cut()
	key, found := strings.CutPrefix(key, prefix)
	if !found || rest == "" {
		return found && key == ""
	}

	// reached[i] says that the parts so far can match key[:i].
	var small [256]bool
	marks, n := small[:], len(key)+1
	if 2*n > len(marks) {
		marks = make([]bool, 2*n)
	}
	reached, ends := marks[:n], marks[n:2*n]
	reached[0] = true
	for rest != "" {
		var wildcard, literal string
		wildcard, rest = rest.cut()
		literal, rest = rest.cut()
		clear(ends)
		decodeShape(wildcard).advance(key, reached, ends)
		clear(reached)
		if !advanceLiteral(key, literal, ends, reached) {
			return false
		}
	}
	return reached[len(key)]
}

// advanceLiteral marks in to where literal ends, if it starts at a mark of from.
func advanceLiteral(key, literal string, from, to []bool) (found bool) {
	for i, marked := range from {
		if marked && strings.HasPrefix(key[i:], literal) {
			to[i+len(literal)], found = true, true
		}
	}
	return found
}

// parts yields each literal with the encoded shape after it, which is empty at the end.
func (p Pattern) parts() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for rest := p.encoded; ; {
			var literal, wildcard string
			literal, rest = rest.cut()
			wildcard, rest = rest.cut()
			if !yield(literal, wildcard) || wildcard == "" {
				return
			}
		}
	}
}

// patternBuilder makes a Pattern from left to right. Callers append text to literal.
type patternBuilder struct {
	encoded []byte
	literal []byte
}

func (b *patternBuilder) addWildcard(encodedShape string) {
	b.encoded = appendItem(appendItem(b.encoded, b.literal), encodedShape)
	b.literal = b.literal[:0]
}

// pattern returns what was built, and empties the builder.
func (b *patternBuilder) pattern() Pattern {
	if len(b.literal) > 0 {
		b.encoded = appendItem(b.encoded, b.literal)
	}
	p := Pattern{list(b.encoded)}
	b.encoded, b.literal = b.encoded[:0], b.literal[:0]
	return p
}
