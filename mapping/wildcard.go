package mapping

import (
	"slices"
	"strings"

	"invalidator/canal/schema"
)

// wildcardOf returns the spellings that a placeholder can take. A column
// without a Kind can hold anything.
func wildcardOf(column schema.Column, filters []filter) shape {
	s := columnShape(column)
	for i, f := range filters {
		s = s.through(f)
		if i == 0 && f.name == "hex" && column.Type == "binary" {
			s.digits = uint16(2 * column.Length)
		}
	}
	return s
}

func columnShape(c schema.Column) shape {
	whole := shape{kind: integerShape, digits: integerDigits[c.Type]}
	if c.Unsigned {
		whole.kind = unsignedShape
	}
	switch {
	case c.Kind == schema.Integer, c.Kind == schema.Decimal && c.Scale == 0:
		return whole
	case c.Kind == schema.Decimal:
		return shape{kind: decimalShape, digits: uint16(c.Scale)}
	case c.LossyLabels:
		return shape{kind: anyShape}
	case c.Kind == schema.Enum && len(c.Labels) > 0:
		// A server that is not strict stores an invalid label as the empty one.
		return shape{kind: labelShape, labels: listOf(c.Labels...) + listOf("")}
	case c.Kind == schema.Set && len(c.Labels) > 0:
		return shape{kind: setShape, labels: listOf(c.Labels...)}
	}
	if s, typed := kindShapes[c.Kind]; typed {
		return s
	}
	return shape{kind: anyShape}
}

var integerDigits = map[string]uint16{"tinyint": 3, "smallint": 5, "mediumint": 8, "int": 10, "bigint": 20}

var kindShapes = map[schema.Kind]shape{
	schema.Bit:       {kind: unsignedShape},
	schema.Year:      {kind: unsignedShape, digits: 4, or: listOf("0000")},
	schema.Date:      {kind: dateShape},
	schema.Time:      {kind: timeShape},
	schema.DateTime:  {kind: dateTimeShape},
	schema.Timestamp: {kind: dateTimeShape},
	schema.UUID:      {kind: uuidShape},
	schema.Float:     {kind: charsShape, labels: listOf(digitChars + ".e+-")},
	schema.Inet4:     {kind: charsShape, labels: listOf(digitChars + ".")},
	schema.Inet6:     {kind: charsShape, labels: listOf(lowerHexChars + ".:")},
}

// through returns a shape that holds whatever the filter makes of s.
func (s shape) through(f filter) shape {
	if f.name == "default" {
		s.or += listOf(f.args[0])
		return s
	}
	next := f.result
	switch {
	case s.kind == labelShape:
		next = shape{kind: labelShape, labels: s.labels.through(f)}
	case s.kind == unsignedShape && next.kind == integerShape:
		next.kind = unsignedShape
	case next.kind != "":
	case f.name == "replace":
		next = s.replaced(f)
	default: // lower or upper
		next = s
		next.labels = s.labels.through(f)
		next.upper = f.name == "upper" && (s.kind == hexShape || s.kind == uuidShape)
	}
	next.or = s.or.through(f)
	return next
}

func (s shape) replaced(f filter) shape {
	from, to, alphabet := f.args[0], f.args[1], s.alphabet()
	switch {
	case s.kind == anyShape, span(from, alphabet, len(from)) < len(from):
		return s
	case s.kind == uuidShape && from == "-" && to == "":
		return shape{kind: hexShape, digits: 32, upper: s.upper}
	case len(from) == 1:
		alphabet = strings.ReplaceAll(alphabet, from, "")
	}
	return shape{kind: charsShape, labels: listOf(alphabet + to)}
}

// alphabet holds every character of the shape's spellings.
func (s shape) alphabet() string {
	switch s.kind {
	case hexShape:
		return s.hexChars()
	case uuidShape:
		return s.hexChars() + "-"
	case charsShape:
		alphabet, _ := s.labels.cut()
		return alphabet
	case setShape:
		return strings.Join(slices.Collect(s.labels.all()), ",") + ","
	default:
		return digitChars + shapePunctuation[s.kind]
	}
}

var shapePunctuation = map[shapeKind]string{
	integerShape: "-", decimalShape: "-.", dateShape: "-", timeShape: "-:.", dateTimeShape: "-:. ",
}

// through applies a filter to each item, and leaves out those that become NULL.
func (l list) through(f filter) list {
	var packed []byte
	for item := range l.all() {
		if result, present := f.apply(nil, []byte(item)); present {
			packed = appendItem(packed, result)
		}
	}
	return list(packed)
}
