package mapping

import (
	"encoding/binary"
	"slices"
	"time"
	"unsafe"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Lookup holds the rows of one table whose keys wait for one rule's lookup. It
// is never modified, so it can be tried any number of times.
type Lookup struct {
	plan     *plan
	location *time.Location
	// waiting holds each batch's distinct rows, as plan.pack writes them.
	waiting []Keys
}

// MergeLookups returns one lookup for those of each rule and table, so that they share their queries.
func MergeLookups(lookups []Lookup) []Lookup {
	var merged []Lookup
	places := map[*plan]int{}
	for _, l := range lookups {
		if i, seen := places[l.plan]; seen {
			merged[i].waiting = append(merged[i].waiting, l.waiting...)
		} else {
			places[l.plan], l.waiting = len(merged), slices.Clip(l.waiting)
			merged = append(merged, l)
		}
	}
	return merged
}

// Rule returns the rule's name.
func (l Lookup) Rule() string { return l.plan.rule.Name }

// Size is the memory that the lookup takes, roughly, in bytes.
func (l Lookup) Size() int {
	size := int(unsafe.Sizeof(l))
	for _, batch := range l.waiting {
		size += batch.Size()
	}
	return size
}

// Query returns the statement to run.
func (l Lookup) Query() *Query { return l.plan.rule.Lookup }

// Database returns the table's database, in which the query's unqualified names are found.
func (l Lookup) Database() string { return l.plan.selection.Table.Name.Database }

// Location is the zone in which TIMESTAMP values are spelled.
func (l Lookup) Location() *time.Location { return l.location }

// Parameters returns the column behind each of the query's parameters.
func (l Lookup) Parameters() []schema.Column {
	columns := make([]schema.Column, len(l.plan.parameters))
	for i, parameter := range l.plan.parameters {
		columns[i] = parameter.column
	}
	return columns
}

// Columns names the result columns that the keys use.
func (l Lookup) Columns() []string { return l.plan.looked }

// Abandon returns the keys with the lookup's columns unknown.
func (l Lookup) Abandon() Output {
	r := l.NewResolver()
	for set := range r.Arguments {
		r.Add(set, nil)
	}
	return r.Output()
}

// Resolver turns a lookup's results into keys. It serves one goroutine at a time.
type Resolver struct {
	// Arguments holds the distinct argument sets. No value in them is unknown.
	Arguments [][]rows.Value
	plan      *plan
	// waiting holds the rows of each argument set, with room for the lookup's columns.
	waiting [][][]rows.Value
	emitter emitter
}

// NewResolver starts one try at the lookup.
func (l Lookup) NewResolver() *Resolver {
	r := &Resolver{plan: l.plan, emitter: emitter{rule: l.plan.rule}}
	sets := map[string]int{}
	for _, batch := range l.waiting {
		for packed := range batch.All() {
			arguments, carried := list(packed).cut()
			set, seen := sets[arguments]
			if !seen {
				set, sets[arguments] = len(r.Arguments), len(r.Arguments)
				r.Arguments, r.waiting = append(r.Arguments, unpackValues(list(arguments))), append(r.waiting, nil)
			}
			row := make([]rows.Value, len(l.plan.selection.Columns)+len(l.plan.looked))
			for i, value := range unpackValues(carried) {
				row[l.plan.carried[i]] = value
			}
			r.waiting[set] = append(r.waiting[set], row)
		}
	}
	return r
}

// Add takes one result row of an argument set, with a value for each of
// Lookup.Columns. A nil row says that the set's results cannot be known.
func (r *Resolver) Add(set int, result []rows.Value) {
	for _, row := range r.waiting[set] {
		looked := row[len(r.plan.selection.Columns):]
		clear(looked[copy(looked, result):])
		r.emitter.emitAll(r.plan.deferred, row)
	}
}

// Size is the memory that the keys so far take, roughly, in bytes.
func (r *Resolver) Size() int {
	const sweepSize = 256
	work, owed := &r.emitter.work, &r.emitter.owed
	return len(work.keys.packed) + len(work.ops.packed) + sweepSize*(len(work.sweeps)+len(owed.sweeps))
}

// Output returns the keys of the rows that were added.
func (r *Resolver) Output() Output {
	var out Output
	r.emitter.flush(&out)
	return out
}

// pack appends a list of the row's arguments, as one item, and then its carried values.
func (p *plan) pack(dst []byte, row []rows.Value) []byte {
	dst = appendItem(dst, "")
	start := len(dst)
	for _, parameter := range p.parameters {
		dst = appendValue(dst, parameter.value(row))
	}
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	for _, slot := range p.carried {
		dst = appendValue(dst, valueAt(row, slot))
	}
	return dst
}

func appendValue(dst []byte, value rows.Value) []byte {
	return appendItem(appendItem(dst, []byte{byte(value.State)}), value.Text)
}

func unpackValues(packed list) []rows.Value {
	var values []rows.Value
	for packed != "" {
		var state, text string
		state, packed = packed.cut()
		text, packed = packed.cut()
		values = append(values, rows.Value{State: rows.State(state[0]), Text: []byte(text)})
	}
	return values
}
