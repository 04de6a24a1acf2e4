package mapping

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// MaxFileSize is the size of the largest rules file, in bytes.
	MaxFileSize = 8 << 20
	// maxExpanded bounds a file with its aliases written out. A node counts as nodeSize bytes plus its text.
	maxExpanded = 64 << 20
	nodeSize    = 32
	maxDepth    = 64

	quoteHint = `; put quotes around text that has braces or starts with *, as in "user:{id}"`
)

// document reads YAML nodes. It keeps the first error and carries on with zero
// values, so that callers check once.
type document struct {
	file string
	err  error
}

func errorAt(file string, line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", file, max(line, 1), fmt.Errorf(format, args...))
}

func (d *document) fail(node *yaml.Node, format string, args ...any) {
	if d.err == nil {
		d.err = errorAt(d.file, node.Line, format, args...)
	}
}

// check records err, if there is one, as found at the node.
func (d *document) check(node *yaml.Node, err error) {
	if err != nil {
		d.fail(node, "%w", err)
	}
}

// load returns the file's one document, with aliases replaced by what they stand for.
func (d *document) load(text []byte) *yaml.Node {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null"}
	if len(text) > MaxFileSize {
		d.fail(root, "the file is larger than %d MiB; a table wildcard can stand for many rules", MaxFileSize>>20)
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); d.err == nil; {
		var next yaml.Node
		switch err := decoder.Decode(&next); {
		case errors.Is(err, io.EOF):
			budget := maxExpanded
			return d.expand(root, &budget, 0)
		case err != nil:
			d.syntaxError(err, text)
		case isNull(next.Content[0]):
		case !isNull(root):
			d.fail(&next, "a second YAML document starts here; put all rules in one list")
		default:
			root = next.Content[0]
		}
	}
	return root
}

var yamlError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)

// strays are what a paste or an editor leaves in a file, and YAML reports as something else.
var strays = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`(?m)^ *\t+\S`), "; indent with spaces, not tabs"},
	{regexp.MustCompile(`(?m)(^[ -]*|:)[\x{a0}\x{3000}]`), "; replace the no-break or wide space with a plain one"},
	{regexp.MustCompile("(?m)^```"), "; remove the Markdown fence"},
}

func (d *document) syntaxError(err error, text []byte) {
	match := yamlError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // the library names no line for the first
	problem, hint := match[2], "; check the indentation, and"+quoteHint[1:]
	switch {
	case strings.Contains(problem, "UTF-"), strings.Contains(problem, "control characters"):
		hint = "; save the file as UTF-8"
	case strings.Contains(problem, "escape"):
		hint = "; use single quotes around text that has a backslash"
	case strings.Contains(problem, "end of stream"):
		hint = "; close the quote that opens here"
	}
	for _, stray := range strays {
		if at := stray.pattern.FindIndex(text); at != nil {
			line, hint = 1+bytes.Count(text[:at[0]], []byte("\n")), stray.hint
		}
	}
	d.err = errorAt(d.file, line, "not valid YAML: %s%s", problem, hint)
}

func (d *document) expand(node *yaml.Node, budget *int, depth int) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if *budget -= nodeSize + len(node.Value); *budget < 0 || depth > maxDepth {
		d.fail(node, "with its aliases written out, the file is larger than %d MiB or deeper than %d levels", maxExpanded>>20, maxDepth)
	}
	for i := 0; i < len(node.Content) && d.err == nil; i++ {
		node.Content[i] = d.expand(node.Content[i], budget, depth+1)
	}
	return node
}

func isNull(node *yaml.Node) bool { return node == nil || node.ShortTag() == "!!null" }

// entry is one name and value of a YAML mapping.
type entry struct{ name, value *yaml.Node }

// entries reads a mapping, with what it merges in by <<. Names are distinct in any letter case.
func (d *document) entries(node *yaml.Node, what string) []entry {
	if isNull(node) {
		return nil
	}
	if node.Kind != yaml.MappingNode {
		d.fail(node, "%s must be written as name: value", what)
		return nil
	}
	var own, merged []entry
	for i := 0; i < len(node.Content); i += 2 {
		e := entry{node.Content[i], node.Content[i+1]}
		if e.name.ShortTag() != "!!merge" {
			own = append(own, e)
			continue
		}
		for _, source := range items(e.value) {
			merged = append(merged, d.entries(source, "what << merges")...)
		}
	}
	var all []entry
	seen := map[string]bool{}
	for i, e := range append(own, merged...) {
		name := strings.ToLower(d.text(e.name, "a name"))
		if !seen[name] {
			all, seen[name] = append(all, e), true
		} else if i < len(own) {
			d.fail(e.name, "%s has %q twice; remove one, or start a new item with -", what, e.name.Value)
		}
	}
	return all
}

// fields indexes entries whose names must be among the valid ones. An empty value counts as absent.
func (d *document) fields(entries []entry, what string, valid ...string) map[string]*yaml.Node {
	fields := map[string]*yaml.Node{}
	for _, e := range entries {
		if i := indexFold(valid, e.name.Value); i < 0 {
			d.fail(e.name, "%s has no field %q%s", what, e.name.Value, Suggest(e.name.Value, valid))
		} else if !isNull(e.value) {
			fields[valid[i]] = e.value
		}
	}
	return fields
}

// items reads a list. One value is a list of one, and a list within the list is spliced in.
func items(node *yaml.Node) []*yaml.Node {
	if node == nil {
		return nil
	}
	if node.Kind != yaml.SequenceNode {
		return []*yaml.Node{node}
	}
	var all []*yaml.Node
	for _, item := range node.Content {
		all = append(all, items(item)...)
	}
	return all
}

// text reads a scalar as it is written, whatever type YAML would give it.
func (d *document) text(node *yaml.Node, what string) string {
	if node == nil {
		return ""
	}
	if node.Kind != yaml.ScalarNode {
		d.fail(node, "%s must be one piece of text%s", what, quoteHint)
	}
	return node.Value
}

var truthWords = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (d *document) flag(node *yaml.Node, what string) bool {
	value, valid := truthWords[strings.ToLower(d.text(node, what))]
	if node != nil && !valid {
		d.fail(node, "%s must be true or false", what)
	}
	return value
}
