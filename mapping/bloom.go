package mapping

import (
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"invalidator/canal/rows"
)

// Filter is a Bloom filter that a rule keeps filled. It holds a value for every
// row of the rule's tables, whatever the rule's `where`.
type Filter struct {
	Name      string
	Capacity  uint64
	ErrorRate float64
	value     template
	line      int
}

func (d *document) bloomFilter(node *yaml.Node) *Filter {
	if node == nil {
		return nil
	}
	fields := d.fields(d.entries(node, "filter"), "filter", "name", "value", "capacity", "error_rate")
	f := &Filter{
		Name:      d.text(fields["name"], "name"),
		Capacity:  uint64(d.number(fields["capacity"], "capacity", 1, 1e9, 1e6)),
		ErrorRate: d.number(fields["error_rate"], "error_rate", 1e-9, 0.5, 0.005),
		value:     d.template(fields["value"], "value"),
		line:      node.Line,
	}
	if f.Name == "" || f.value.names() == nil {
		d.fail(node, `a filter needs a name, and a value with a placeholder, as in {name: product-ids, value: "{id}"}`)
	}
	return f
}

func (d *document) number(node *yaml.Node, what string, least, most, absent float64) float64 {
	if node == nil {
		return absent
	}
	number, err := strconv.ParseFloat(strings.ReplaceAll(d.text(node, what), "_", ""), 64)
	if inRange := number >= least && number <= most; err != nil || !inRange {
		d.fail(node, "%s must be a number from %g to %g", what, least, most)
	}
	return number
}

// FilterColumns lists the columns that the rule's filter value is made from.
func (r *Rule) FilterColumns() []string { return r.withoutCaptures(r.Filter.value.names()) }

// FilterValue returns a function, for one goroutine, that appends a row's value
// for the rule's filter to dst. The row holds a value for each of the selection's
// columns. A result that is not rows.Known leaves the row without a value.
func (r *Rule) FilterValue(selection *rows.Selection) func(dst []byte, row []rows.Value) ([]byte, rows.State) {
	value, s := r.scope(selection).program(r.Filter.value), new(scratch)
	return func(dst []byte, row []rows.Value) ([]byte, rows.State) { return value.render(dst, row, s) }
}
