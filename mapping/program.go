package mapping

import (
	"bytes"
	"slices"

	"invalidator/canal/rows"
)

// program is a template compiled for one scope.
type program struct {
	segments []segment
	tail     string
	// void says that a part of the table's name is NULL after its filters.
	void bool
}

// segment is a literal and the placeholder or star after it.
type segment struct {
	literal string
	slot    int
	filters []filter
	// wildcard is the encoded shape that stands in for an unknown value.
	wildcard string
	// free says that the shape matches anything.
	free bool
}

func (s *scope) program(t template) program {
	var p program
	for _, part := range t {
		if part.literal != "" {
			p.tail += part.literal
			continue
		}
		from := source{slot: starSlot}
		if !part.star {
			from = s.inKey(part.name)
		}
		if from.slot == fixedSlot {
			text, present := new(scratch).run(part.filters, []byte(from.text), true)
			p.tail, p.void = p.tail+string(text), p.void || !present
			continue
		}
		wildcard := wildcardOf(from.column, part.filters)
		p.segments = append(p.segments, segment{p.tail, from.slot, part.filters, wildcard.encode(), wildcard.kind == anyShape})
		p.tail = ""
	}
	return p
}

// render appends the key for a row. It is rows.Null if any part is, and else
// rows.Unknown if any part is a wildcard.
func (p *program) render(dst []byte, row []rows.Value, s *scratch) ([]byte, rows.State) {
	state := rows.Known
	for i := range p.segments {
		seg := &p.segments[i]
		value := valueAt(row, seg.slot)
		if value.State == rows.Unknown {
			state = rows.Unknown
			continue
		}
		text, present := value.Text, value.State == rows.Known
		if seg.filters != nil {
			text, present = s.run(seg.filters, text, present)
		}
		if !present {
			return dst, rows.Null
		}
		dst = append(append(dst, seg.literal...), text...)
	}
	if p.void {
		return dst, rows.Null
	}
	return append(dst, p.tail...), state
}

// breadth says what a pattern's wildcards stand for, from the narrowest on.
type breadth uint8

const (
	onlyStars breadth = iota
	typedColumns
	freeText
)

// pattern renders a row that is not rows.Null, with a wildcard for each unknown part.
func (p *program) pattern(row []rows.Value, s *scratch) (Pattern, breadth) {
	var b patternBuilder
	widest := onlyStars
	for _, seg := range p.segments {
		b.literal = append(b.literal, seg.literal...)
		value := valueAt(row, seg.slot)
		if value.State != rows.Unknown || value.Alike && foldCase(seg.filters) {
			text, _ := s.run(seg.filters, value.Text, value.State != rows.Null)
			b.literal = append(b.literal, text...)
			continue
		}
		if value.Alike && !slices.ContainsFunc(seg.filters, filter.changesText) {
			b.addWildcard(alikeTo(string(value.Text)).encode())
		} else {
			b.addWildcard(seg.wildcard)
		}
		switch {
		case seg.slot == starSlot:
		case seg.free, value.Alike: // no word on sweeping was asked for a foreign key's digest
			widest = freeText
		default:
			widest = max(widest, typedColumns)
		}
	}
	b.literal = append(b.literal, p.tail...)
	return b.pattern(), widest
}

// slots lists the places in a row that the program reads.
func (p *program) slots() []int {
	var slots []int
	for _, seg := range p.segments {
		if seg.slot >= 0 {
			slots = append(slots, seg.slot)
		}
	}
	return slots
}

// sameAt reports whether two rows render alike from these slots.
func sameAt(slots []int, a, b []rows.Value) bool {
	for _, slot := range slots {
		if x, y := valueAt(a, slot), valueAt(b, slot); x.State != y.State || !bytes.Equal(x.Text, y.Text) {
			return false
		}
	}
	return true
}
