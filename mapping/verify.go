package mapping

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// Verification says where a column's value is kept in what the rule's first key holds.
type Verification struct {
	Column string
	// Place is a JSON path if it starts with $, and else a hash field.
	Place string
	path  jsonPath
	line  int
}

// InJSON reports whether Place is a JSON path.
func (v Verification) InJSON() bool { return v.path != "" }

// Extract returns the value at the JSON path, a string without its quotes. It
// reports false for null and for a path that leads nowhere.
func (v Verification) Extract(document []byte) ([]byte, bool) {
	return v.path.appendValue(nil, document)
}

func (d *document) verifications(node *yaml.Node) []Verification {
	var all []Verification
	for _, e := range d.entries(node, "verify") {
		v := Verification{Column: e.name.Value, Place: d.text(e.value, "a place in verify"), line: e.name.Line}
		valid := !isNull(e.value)
		if strings.HasPrefix(v.Place, "$") {
			v.path, valid = parseJSONPath(v.Place)
		}
		if !valid {
			d.fail(e.name, "verify needs a JSON path such as $.a.b[0], or a hash field, for %q", v.Column)
		}
		all = append(all, v)
	}
	return all
}
