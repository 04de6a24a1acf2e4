package mapping

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// condition is one column of a `where`, with the values that match as they are written.
type condition struct {
	reference
	values []string
	null   bool
}

func (d *document) conditions(node *yaml.Node) []condition {
	var conditions []condition
	for _, e := range d.entries(node, "where") {
		c := condition{reference: reference{e.name.Value, e.name.Line}}
		for _, item := range items(e.value) {
			switch {
			case isNull(item):
				c.null = c.null || item.Value != "" // a blank may be a value that was forgotten
			case item.Kind == yaml.MappingNode:
				d.fail(item, "where takes a value or a list of values for %q, and has no operators", c.name)
			default:
				c.values = append(c.values, item.Value)
			}
		}
		if !c.null && c.values == nil {
			d.fail(e.name, "where lists no value for %q, so no row would match; add one, or write null", c.name)
		}
		conditions = append(conditions, c)
	}
	return conditions
}

// test is a condition for one column's type.
type test struct {
	name string
	slot int
	null bool
	// normal appends the spelling that equal values share. It is nil where each value has just one.
	normal   func(dst, src []byte) []byte
	accepted map[string]bool
}

// compile fails for a value that the column cannot hold, and returns the test for the others all the same.
func (c condition) compile(column schema.Column, slot int) (test, error) {
	t := test{name: c.name, slot: slot, null: c.null, normal: normalizer(column), accepted: map[string]bool{}}
	var err error
	for _, value := range c.values {
		spelled, unfit := spell(column, value)
		if unfit != nil {
			err = unfit
			continue
		}
		if t.normal != nil {
			spelled = string(t.normal(nil, []byte(spelled)))
		}
		t.accepted[spelled] = true
	}
	return t, err
}

// passes reports whether the value may match, as an unknown one always may.
func (t *test) passes(value rows.Value, s *scratch) bool {
	if value.State != rows.Known {
		return value.State == rows.Unknown || t.null
	}
	if t.normal != nil {
		s[0] = t.normal(s[0][:0], value.Text)
		return t.accepted[string(s[0])]
	}
	return t.accepted[string(value.Text)]
}

func normalizer(column schema.Column) func(dst, src []byte) []byte {
	switch {
	case column.Kind == schema.Float:
		return func(dst, src []byte) []byte {
			number, _ := strconv.ParseFloat(string(src), 64) // both sides were spelled as numbers
			return strconv.AppendFloat(dst, number, 'g', -1, 64)
		}
	case column.Kind == schema.UUID, column.Kind == schema.Inet6, column.Kind == schema.Text && strings.HasSuffix(column.Collation, "_ci"):
		return func(dst, src []byte) []byte { return appendMapped(dst, bytes.TrimRight(src, " "), unicode.ToLower) }
	default:
		return nil
	}
}
