package mapping

import (
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// keyForm is one entry of a rule's keys.
type keyForm struct {
	form     Form
	key, arg template
	// text is the key as it is written.
	text string
	line int
}

func (k keyForm) parts() template { return slices.Concat(k.key, k.arg) }

// keySpellings maps the field that leads an entry to its form and its second field.
var keySpellings = map[string]struct {
	form   Form
	second string
}{
	"key": {Field, "field"}, "pattern": {Unlink, ""}, "tag": {Tag, "member_prefix"},
	"incr": {Incr, ""}, "publish": {Publish, "message"},
}

var keyFields = []string{"key", "field", "pattern", "tag", "member_prefix", "incr", "publish", "message"}

func (d *document) key(node *yaml.Node, table tablePattern) keyForm {
	fields := map[string]*yaml.Node{"key": node}
	if node.Kind == yaml.MappingNode {
		entries := d.entries(node, "a key")
		if len(entries) == 1 && (isNull(entries[0].value) || entries[0].value.Kind == yaml.MappingNode) {
			d.fail(node, "YAML does not read this key as text%s", quoteHint)
		}
		fields = d.fields(entries, "a key", keyFields...)
		for _, e := range entries {
			if strings.EqualFold(e.name.Value, "field") && isNull(e.value) {
				d.fail(e.name, "field is empty; name one, or remove it to delete the whole hash")
			}
		}
	}
	names := slices.Sorted(maps.Keys(fields))
	for _, lead := range names {
		spelling, leads := keySpellings[lead]
		second := fields[spelling.second]
		if !leads || len(fields) > 2 || len(fields) == 2 && second == nil || lead == "publish" && second == nil {
			continue
		}
		k := keyForm{form: spelling.form, text: fields[lead].Value, line: node.Line}
		k.key, k.arg = d.template(fields[lead], lead), d.template(second, spelling.second)
		if k.form == Field && second == nil {
			k.form = Unlink
		}
		if !k.key.hasLiteral() && k.key.names() == nil {
			d.fail(node, "the %s %q has neither text nor a placeholder; give it the prefix of your keys", lead, k.text)
		}
		for _, name := range k.arg.names() {
			if k.form == Tag && indexFold(table.captures, name) < 0 {
				d.fail(second, "member_prefix cannot hold the column {%s}, only text and parts of the table's name", name)
			}
		}
		return k
	}
	d.fail(node, "no key form is written {%s}; use one of {key, field}, {pattern}, {tag, member_prefix}, {incr} and {publish, message}",
		strings.Join(names, ", "))
	return keyForm{}
}

func (d *document) template(node *yaml.Node, field string) template {
	text := d.text(node, field)
	if node != nil && node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
		text = strings.TrimRight(text, "\n")
	}
	t, err := parseTemplate(text, field == "pattern")
	d.check(node, err)
	return t
}
