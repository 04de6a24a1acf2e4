package rows

import (
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// format is what an event's type says about its body.
type format struct {
	op                         Op
	extra, partial, compressed bool
}

var formats = [256]format{
	replication.WRITE_ROWS_EVENTv1:                      {op: Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {op: Update},
	replication.DELETE_ROWS_EVENTv1:                     {op: Delete},
	replication.WRITE_ROWS_EVENTv2:                      {op: Insert, extra: true},
	replication.UPDATE_ROWS_EVENTv2:                     {op: Update, extra: true},
	replication.DELETE_ROWS_EVENTv2:                     {op: Delete, extra: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {op: Update, extra: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {op: Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {op: Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {op: Delete, compressed: true},
}

// IsRowsEvent reports whether Decode reads events of this type.
func IsRowsEvent(t replication.EventType) bool { return formats[t].op != 0 }

// Decoder reads the rows events of one table map. It is not safe for concurrent use.
type Decoder struct {
	selection *Selection
	steps     []step
	// spellers has an entry for each of the selection's columns.
	spellers []speller
	// jsonColumns are those that can be logged as a difference.
	jsonColumns []int
	// periodColumns are those that can end a row's life in a versioned table.
	periodColumns []int

	first, second image
	unknownLabel  bool
}

// MetUnknownLabel reports whether a row had an ENUM or SET label that the layout lacks.
func (d *Decoder) MetUnknownLabel() bool { return d.unknownLabel }

// NewDecoder returns a decoder for the selected columns. sel.Table must be what
// m.Layout returned. TIMESTAMP values are spelled in loc.
func NewDecoder(m *TableMap, sel *Selection, loc *time.Location) *Decoder {
	d := &Decoder{selection: sel}
	for i, f := range m.fields {
		if f.isOldTemporal() && i < len(sel.Table.Columns) {
			f.setOldScale(sel.Table.Columns[i].Scale)
		}
		d.steps = append(d.steps, step{int32(i), int32(f.size), int32(f.prefix)})
		if slot := len(d.spellers); slot < len(sel.Columns) && sel.Columns[slot] == i {
			d.spellers = append(d.spellers, newSpeller(f, sel.Table.Columns[i], loc))
		}
		if f.code == mysql.MYSQL_TYPE_JSON {
			d.jsonColumns = append(d.jsonColumns, i)
		}
		if m.mariaDB && f.canBePeriod(f.name) {
			d.periodColumns = append(d.periodColumns, i)
		}
	}
	return d
}

// Decode appends a change for each row in an event's body, which it does not
// keep. On an error it appends nothing.
func (d *Decoder) Decode(buf *Buffer, t replication.EventType, body []byte) error {
	f := formats[t]
	if f.op == 0 {
		return fmt.Errorf("read rows of %q: a %v holds none", d.selection.Table.Name, t)
	}
	saved := *buf
	if data, ok := d.readHeader(f, body); !ok || !d.readRows(buf, f, data) {
		*buf = saved
		return fmt.Errorf("read rows of %q: %w", d.selection.Table.Name, errDamaged)
	}
	return nil
}

// readHeader prepares the images and returns the event's rows.
func (d *Decoder) readHeader(f format, body []byte) ([]byte, bool) {
	c := cursor{rest: body}
	c.take(tableIDSize + flagsSize)
	if f.extra {
		c.take(c.number(2) - 2) // the length counts itself
	}
	columns := c.packed()
	first := c.take(bitmapSize(len(d.steps)))
	second := first
	if f.op == Update {
		second = c.take(len(first))
	}
	if c.failed || columns != len(d.steps) {
		return nil, false
	}
	d.first.expect(first, d.steps)
	d.second.expect(second, d.steps)
	if f.compressed {
		return inflate(c.rest)
	}
	return c.rest, true
}

func (d *Decoder) readRows(buf *Buffer, f format, data []byte) bool {
	if len(d.first.steps)+len(d.second.steps) == 0 && !f.partial {
		// A MINIMAL insert of nothing but defaults takes no bytes.
		d.appendChange(buf, f.op, data)
		return len(data) == 0
	}
	for pos := 0; pos < len(data); {
		pos = d.first.walk(data, pos)
		switch {
		case f.partial:
			pos = d.walkPartial(data, pos)
		case f.op == Update:
			pos = d.second.walk(data, pos)
		}
		if pos > len(data) {
			return false
		}
		d.appendChange(buf, f.op, data)
	}
	return true
}

// walkPartial walks an after image that may start with a bit for each JSON
// column, set where a difference is logged in place of the value.
func (d *Decoder) walkPartial(data []byte, pos int) int {
	c := cursor{rest: data}
	c.take(pos)
	var partial []byte
	if options := c.packed(); options&1 != 0 {
		partial = c.take(bitmapSize(len(d.jsonColumns)))
	}
	if c.failed {
		return len(data) + 1
	}
	pos = d.second.walk(data, len(data)-len(c.rest))
	for i, column := range d.jsonColumns {
		switch after := &d.second.cells[column]; {
		case partial == nil || !hasBit(partial, i) || after.start < 0:
		case after.start == after.end:
			after.start = cellAbsent // no difference: the update left this column alone
		default:
			after.start = cellPartial
		}
	}
	return pos
}

// appendChange turns the images just walked into a change.
func (d *Decoder) appendChange(buf *Buffer, op Op, data []byte) {
	columns := d.selection.Columns
	values := carve(&buf.values, len(columns))
	for slot, column := range columns {
		values[slot] = d.value(buf, slot, data, d.first.cells[column])
	}
	change := &carve(&buf.Changes, 1)[0]
	if op == Insert {
		*change = Change{Selection: d.selection, Op: op, After: values}
		return
	}
	*change = Change{Selection: d.selection, Op: op, Before: values}
	if op == Delete {
		return
	}
	change.After = carve(&buf.values, len(columns))
	for slot, column := range columns {
		if after := d.second.cells[column]; unchanged(data, d.first.cells[column], after) {
			change.After[slot] = values[slot]
		} else {
			change.After[slot] = d.value(buf, slot, data, after)
		}
	}
	if d.selection.Compare && !d.endsVersion(data) {
		change.Changed = d.compare(buf, data)
	}
}

func (d *Decoder) value(buf *Buffer, slot int, data []byte, c cell) Value {
	switch {
	case c.start >= 0:
		value := buf.spell(d.spellers[slot], data[c.start:c.end])
		if value.State != Known {
			column := &d.selection.Table.Columns[d.selection.Columns[slot]]
			d.unknownLabel = d.unknownLabel || len(column.Labels) > 0 && !column.LossyLabels
		}
		return value
	case c.start == cellNull:
		return Value{State: Null}
	default:
		return Value{}
	}
}

func (d *Decoder) compare(buf *Buffer, data []byte) ColumnSet {
	columns := len(d.selection.Table.Columns)
	changed := ColumnSet(carve(&buf.words, (columns+63)/64))
	clear(changed)
	for i, before := range d.first.cells[:columns] {
		if !unchanged(data, before, d.second.cells[i]) {
			changed.Add(i)
		}
	}
	return changed
}

// endsVersion reports whether an update may be a DELETE. In a versioned table
// MariaDB logs one by moving the row's end back from the end of time.
func (d *Decoder) endsVersion(data []byte) bool {
	for _, column := range d.periodColumns {
		before := d.first.cells[column]
		if !unchanged(data, before, d.second.cells[column]) &&
			(before.start == cellAbsent || before.start >= 0 && isEndOfTime(data[before.start:before.end])) {
			return true
		}
	}
	return false
}
