package schema

import "strings"

type tokenClass uint8

const (
	endOfText tokenClass = iota
	word                 // a keyword, a bare name or a number
	quotedName
	quotedText
	symbol
)

// token is a piece of the statement as written, quotes included.
type token struct {
	class tokenClass
	text  string
}

// The bits of sql_mode that change what a statement means.
const (
	modeRealAsFloat        = 1 << 0
	modeANSIQuotes         = 1 << 2
	modeOracle             = 1 << 9
	modeMaxDB              = 1 << 12
	modeNoBackslashEscapes = 1 << 20
	modeStrict             = 1<<21 | 1<<22
)

// dialect is what reading a statement depends on besides its text.
type dialect struct {
	Server  Server
	sqlMode uint64
}

func (d dialect) hasMode(bits uint64) bool { return d.sqlMode&bits != 0 }

type lexer struct {
	dialect
	rest string
	// inVersioned is true between "/*!" and "*/". A server turns the ones that
	// it skipped into plain comments before it logs them.
	inVersioned bool
}

func (l *lexer) scan() token {
	l.skipBlanks()
	if l.rest == "" {
		return token{}
	}
	class, size := symbol, 1
	switch first := l.rest[0]; {
	case first == '`', first == '"' && l.hasMode(modeANSIQuotes):
		class, size = quotedName, quotedSize(l.rest, false)
	case first == '\'', first == '"':
		class, size = quotedText, quotedSize(l.rest, !l.hasMode(modeNoBackslashEscapes))
	case isWordByte(first):
		for class = word; size < len(l.rest) && isWordByte(l.rest[size]); {
			size++
		}
	}
	t := token{class, l.rest[:size]}
	l.rest = l.rest[size:]
	return t
}

func (l *lexer) skipBlanks() {
	for l.rest != "" {
		switch rest := l.rest; {
		case rest[0] <= ' ':
			l.rest = rest[1:]
		case rest[0] == '#', strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			_, l.rest, _ = strings.Cut(rest, "\n")
		case strings.HasPrefix(rest, "/*!"), l.Server.MariaDB && strings.HasPrefix(rest, "/*M!"):
			_, rest, _ = strings.Cut(rest, "!")
			if digits := len(rest) - len(strings.TrimLeft(rest, "0123456789")); digits >= 5 {
				rest = rest[min(digits, 6):]
			}
			l.rest, l.inVersioned = rest, true
		case strings.HasPrefix(rest, "/*"):
			_, l.rest, _ = strings.Cut(rest[2:], "*/")
		case l.inVersioned && strings.HasPrefix(rest, "*/"):
			l.rest, l.inVersioned = rest[2:], false
		default:
			return
		}
	}
}

func isWordByte(b byte) bool {
	return 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9' || b == '_' || b == '$' || b >= 0x80
}

// quotedSize measures the quoted token that text begins with.
func quotedSize(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		switch {
		case escapes && text[i] == '\\':
			i++
		case text[i] != text[0]:
		case i+1 < len(text) && text[i+1] == text[0]:
			i++
		default:
			return i + 1
		}
	}
	return len(text)
}

var escaped = map[byte]string{'0': "\x00", 'b': "\b", 'n': "\n", 'r': "\r", 't': "\t", 'Z': "\x1a", '%': `\%`, '_': `\_`}

// value returns what a token stands for. It shares no memory with the statement.
func (d dialect) value(t token) string {
	if t.class != quotedName && t.class != quotedText {
		return strings.Clone(t.text)
	}
	escapes := t.class == quotedText && !d.hasMode(modeNoBackslashEscapes)
	var value strings.Builder
	for i := 1; i < len(t.text)-1; i++ {
		if escapes && t.text[i] == '\\' {
			i++
			if special, ok := escaped[t.text[i]]; ok {
				value.WriteString(special)
				continue
			}
		} else if t.text[i] == t.text[0] {
			i++
		}
		value.WriteByte(t.text[i])
	}
	return value.String()
}
