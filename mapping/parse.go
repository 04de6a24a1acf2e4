package mapping

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files
	"unicode"

	"go.yaml.in/yaml/v3"
)

// maxName bounds a rule's name and its table, in bytes.
const maxName = 240

// Parse reads a rules file, and refuses whatever is wrong on any server. An
// error starts with file:line. The rules say what to watch, and are fit to map
// changes once they are bound.
func Parse(file string, text []byte) (*Rules, error) {
	d := &document{file: file}
	root := d.load(text)
	if d.err != nil {
		return nil, d.err
	}
	if root.Kind == yaml.SequenceNode {
		d.fail(root, "the list needs a line above it that says rules:")
	}
	entries := slices.DeleteFunc(d.entries(root, "the file"), onlyHoldsAnchors)
	fields := d.fields(entries, "the file", "rules", "timezone")
	if fields["rules"] == nil {
		d.fail(root, "the file has no rules; list them under rules:, or draft them with invalidator init")
	}
	location := d.location(fields["timezone"])
	var rules []*Rule
	for _, node := range items(fields["rules"]) {
		if !isNull(node) && d.err == nil {
			rules = append(rules, d.rule(node))
		}
	}
	if d.name(rules); d.err != nil {
		return nil, d.err
	}
	return newRules(file, location, rules, true), nil
}

// onlyHoldsAnchors reports whether a top-level entry is there for aliases to refer to.
func onlyHoldsAnchors(e entry) bool {
	name := strings.ToLower(e.name.Value)
	anchored := func(node *yaml.Node) bool { return node.Anchor != "" }
	return name != "rules" && name != "timezone" &&
		(strings.HasPrefix(name, "x-") || anchored(e.value) || slices.ContainsFunc(e.value.Content, anchored))
}

func (d *document) location(node *yaml.Node) *time.Location {
	name := d.text(node, "timezone")
	if name == "" || strings.EqualFold(name, "UTC") {
		return time.UTC
	}
	if at, err := time.Parse("Z07:00", name); err == nil {
		_, offset := at.Zone()
		return time.FixedZone(name, offset)
	}
	location, err := time.LoadLocation(name)
	if err != nil || name == "Local" {
		d.fail(node, `there is no timezone %q; write UTC, a name such as Europe/Berlin, or an offset such as "+08:00"`, name)
	}
	return location
}

// name makes names unique. A rule without one is named for its table.
func (d *document) name(rules []*Rule) {
	named, filters := map[string]*Rule{}, map[string]*Rule{}
	for _, rule := range rules {
		if other := named[rule.Name]; other != nil && rule.Name != "" {
			d.fail(&yaml.Node{Line: rule.Line}, "the rule on line %d is named %q too; give each rule its own name", other.Line, rule.Name)
		}
		named[rule.Name] = rule
		if rule.Filter == nil {
			continue
		}
		if other := filters[rule.Filter.Name]; other != nil {
			d.fail(&yaml.Node{Line: rule.Filter.line}, "the rule on line %d fills the filter %q too; give each filter its own name", other.Line, rule.Filter.Name)
		}
		filters[rule.Filter.Name] = rule
	}
	counts := map[string]int{}
	for _, rule := range rules {
		for table := rule.table.String(); rule.Name == ""; {
			name := table
			if counts[table]++; counts[table] > 1 {
				name = fmt.Sprintf("%s#%d", table, counts[table])
			}
			if named[name] == nil {
				rule.Name, named[name] = name, rule
			}
		}
	}
}

func (d *document) rule(node *yaml.Node) *Rule {
	fields := d.fields(d.entries(node, "a rule"), "a rule",
		"name", "table", "keys", "ignore", "columns", "where", "lookup", "sweep", "cache", "secret", "verify", "filter")
	rule := &Rule{
		Name:    d.text(fields["name"], "name"),
		Line:    node.Line,
		Cache:   d.text(fields["cache"], "cache"),
		Secret:  d.flag(fields["secret"], "secret"),
		Verify:  d.verifications(fields["verify"]),
		Filter:  d.bloomFilter(fields["filter"]),
		ignore:  d.references(fields["ignore"], "a column in ignore"),
		columns: d.references(fields["columns"], "a column in columns"),
		where:   d.conditions(fields["where"]),
	}
	if len(rule.Name) > maxName || strings.ContainsFunc(rule.Name, unicode.IsControl) {
		d.fail(fields["name"], "a name must be one line of at most %d bytes", maxName)
	}
	if len(rule.ignore) > 0 && len(rule.columns) > 0 {
		d.fail(fields["columns"], "a rule takes ignore or columns, not both; remove one")
	}
	if sweep := fields["sweep"]; sweep != nil {
		rule.sweep = sweepNever
		if d.flag(sweep, "sweep") {
			rule.sweep = sweepAlways
		}
	}
	var err error
	if table := fields["table"]; table == nil {
		d.fail(node, "the rule has no table; add table: database.table")
	} else {
		rule.table, err = parseTablePattern(d.text(table, "table"))
		rule.tableLine = table.Line
		d.check(table, err)
	}
	if lookup := fields["lookup"]; strings.TrimSpace(d.text(lookup, "lookup")) != "" {
		rule.Lookup, err = parseQuery(lookup.Value, lookup.Line)
		d.check(lookup, err)
	}
	for _, key := range items(fields["keys"]) {
		if !isNull(key) {
			rule.keys = append(rule.keys, d.key(key, rule.table))
		}
	}
	if len(rule.keys) == 0 && rule.Filter == nil {
		d.fail(node, `the rule has no keys; add some, as in keys: ["user:{id}"]`)
	}
	return rule
}

func (d *document) references(node *yaml.Node, what string) []reference {
	var references []reference
	for _, item := range items(node) {
		if !isNull(item) {
			references = append(references, reference{strings.Trim(d.text(item, what), "`"), item.Line})
		}
	}
	return references
}
