package mapping

import (
	"cmp"
	"strings"
)

// shapeKind names a family of spellings. The names are stored.
type shapeKind string

const (
	anyShape      shapeKind = "any"
	integerShape  shapeKind = "integer"
	unsignedShape shapeKind = "unsigned"
	decimalShape  shapeKind = "decimal"
	dateShape     shapeKind = "date"
	timeShape     shapeKind = "time"
	dateTimeShape shapeKind = "datetime"
	uuidShape     shapeKind = "uuid"
	hexShape      shapeKind = "hex"
	labelShape    shapeKind = "label"
	setShape      shapeKind = "set"
	charsShape    shapeKind = "chars"
	alikeShape    shapeKind = "alike"
)

var shapeKinds = []shapeKind{
	anyShape, integerShape, unsignedShape, decimalShape, dateShape, timeShape,
	dateTimeShape, uuidShape, hexShape, labelShape, setShape, charsShape, alikeShape,
}

const (
	digitChars    = "0123456789"
	lowerHexChars = digitChars + "abcdef"
	upperHexChars = digitChars + "ABCDEF"
	// maxDigits is the precision of the widest DECIMAL.
	maxDigits = 65
)

// shape is the set of spellings that a wildcard stands for.
type shape struct {
	kind shapeKind
	// digits is the length of a hex shape or the most digits of a whole number,
	// where 0 sets no bound, or the digits after a decimal's point.
	digits uint16
	// upper says that a uuid or hex shape is in capitals.
	upper bool
	// labels are the members of a label or set shape, the alphabet of a chars
	// shape, or the folded text of an alike shape.
	labels list
	// or holds further spellings, such as the default for NULL.
	or list
}

func (s shape) encode() string {
	numbers := []byte{byte(s.digits >> 8), byte(s.digits), 0}
	if s.upper {
		numbers[2] = 1
	}
	return string(listOf(string(s.kind), string(numbers), string(s.labels)) + s.or)
}

func decodeShape(encoded string) shape {
	kind, rest := list(encoded).cut()
	numbers, rest := rest.cut()
	labels, or := rest.cut()
	return shape{shapeKind(kind), uint16(numbers[0])<<8 | uint16(numbers[1]), numbers[2] == 1, list(labels), or}
}

func (s shape) hexChars() string {
	if s.upper {
		return upperHexChars
	}
	return lowerHexChars
}

// advance marks in to every place where the shape ends, if it starts at a mark of from.
func (s shape) advance(key string, from, to []bool) {
	switch {
	case s.kind == anyShape:
		open := false
		for i := range to {
			open = open || from[i]
			to[i] = open
		}
	case s.kind == charsShape:
		alphabet, _ := s.labels.cut()
		advanceRun(key, alphabet, 1, from, to)
	case s.kind == hexShape && s.digits == 0:
		advanceRun(key, s.hexChars(), 2, from, to)
	case s.kind == setShape:
		s.advanceSet(key, from, to)
	case s.kind == labelShape:
		for label := range s.labels.all() {
			advanceLiteral(key, label, from, to)
		}
	default:
		for i, marked := range from {
			if marked {
				s.markEnds(key[i:], to[i:])
			}
		}
	}
	for spelling := range s.or.all() {
		advanceLiteral(key, spelling, from, to)
	}
}

// advanceRun passes over any number of groups of step characters of the alphabet.
func advanceRun(key, alphabet string, step int, from, to []bool) {
	for i := range to {
		to[i] = from[i] || i >= step && to[i-step] && span(key[i-step:], alphabet, step) == step
	}
}

// advanceSet passes over labels joined by commas, or over nothing.
func (s shape) advanceSet(key string, from, to []bool) {
	for i := range to {
		if !from[i] && (i == 0 || !to[i-1] || key[i-1] != ',') {
			continue
		}
		for label := range s.labels.all() {
			if strings.HasPrefix(key[i:], label) {
				to[i+len(label)] = true
			}
		}
	}
	advanceLiteral(key, "", from, to)
}

// markEnds marks the length of each prefix of text that has a shape of bounded length.
func (s shape) markEnds(text string, ends []bool) {
	sign := span(text, "-", 1)
	switch s.kind {
	case unsignedShape:
		markWhole(text, int(s.digits), ends)
	case integerShape:
		if sign == 0 || !strings.HasPrefix(text, "-0") {
			markWhole(text[sign:], int(s.digits), ends[sign:])
		}
	case decimalShape:
		if n := sign + wholeLength(text[sign:], 0); n > sign {
			markLayout(text[n:], "."+strings.Repeat("#", int(s.digits)), digitChars, ends[n:])
		}
	case alikeShape:
		folded, _ := s.labels.cut()
		markAlike(text, folded, ends)
	case dateShape:
		markLayout(text, "####-##-##", digitChars, ends)
	case dateTimeShape:
		markClock(text, "####-##-## ##:##:##", ends)
	case timeShape:
		markClock(text[sign:], "##:##:##", ends[sign:])
		markClock(text[sign:], "###:##:##", ends[sign:])
	case uuidShape:
		markLayout(text, "########-####-####-####-############", s.hexChars(), ends)
	default:
		if n := int(s.digits); span(text, s.hexChars(), n) == n {
			ends[n] = true
		}
	}
}

// wholeLength measures the longest number without a leading zero that text begins with.
func wholeLength(text string, limit int) int {
	if strings.HasPrefix(text, "0") {
		return 1
	}
	return span(text, digitChars, cmp.Or(limit, maxDigits))
}

func markWhole(text string, limit int, ends []bool) {
	for i := range wholeLength(text, limit) {
		ends[i+1] = true
	}
}

func markFraction(text string, ends []bool) {
	if digits, found := strings.CutPrefix(text, "."); found {
		for i := range span(digits, digitChars, maxDigits) {
			ends[i+2] = true
		}
	}
}

func markClock(text, layout string, ends []bool) {
	if markLayout(text, layout, digitChars, ends) {
		markFraction(text[len(layout):], ends[len(layout):])
	}
}

// markLayout marks the end of layout, in which # is a character of the alphabet.
func markLayout(text, layout, alphabet string, ends []bool) bool {
	if len(text) < len(layout) {
		return false
	}
	for i := range len(layout) {
		if layout[i] == '#' && span(text[i:], alphabet, 1) == 0 || layout[i] != '#' && layout[i] != text[i] {
			return false
		}
	}
	ends[len(layout)] = true
	return true
}

// span counts the leading bytes of text that are in the alphabet, up to limit.
func span(text, alphabet string, limit int) int {
	n := 0
	for n < min(limit, len(text)) && strings.IndexByte(alphabet, text[n]) >= 0 {
		n++
	}
	return n
}
