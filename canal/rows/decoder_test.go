package rows

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/replication"

	"invalidator/canal/schema"
)

var testZone = time.FixedZone("", 5*3600+1800)

var plainEvents = []replication.EventType{
	replication.WRITE_ROWS_EVENTv1, replication.UPDATE_ROWS_EVENTv1, replication.DELETE_ROWS_EVENTv1,
	replication.WRITE_ROWS_EVENTv2, replication.UPDATE_ROWS_EVENTv2, replication.DELETE_ROWS_EVENTv2,
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (v Value) String() string {
	return [...]string{Unknown: "?", Null: "NULL", Known: strconv.Quote(string(v.Text))}[v.State]
}

func selectAll(table *schema.Table) *Selection {
	sel := &Selection{Table: table, Compare: true}
	for i := range table.Columns {
		sel.Columns = append(sel.Columns, i)
	}
	return sel
}

// decoderOf selects those columns, or all, of a table map with full metadata.
func decoderOf(tableMap []byte, columns ...int) *Decoder {
	m := must(ParseTableMap(tableMap, false))
	table, _ := m.Layout(nil)
	sel := selectAll(table)
	if columns != nil {
		sel.Columns = columns
	}
	return NewDecoder(m, sel, testZone)
}

func withHeader(t replication.EventType, body []byte) []byte {
	size := uint64(replication.EventHeaderSize + len(body))
	return slices.Concat(make([]byte, 4), []byte{byte(t)}, make([]byte, 4), little(size, 4), make([]byte, 6), body)
}

// newOracle returns go-mysql's parser, ready for the rows of one table.
func newOracle(tableMap []byte) *replication.BinlogParser {
	parser := replication.NewBinlogParser()
	parser.SetTimestampStringLocation(testZone)
	description := slices.Concat([]byte{4, 0}, []byte("8.4.2"), make([]byte, 45+4),
		[]byte{replication.EventHeaderSize}, slices.Repeat([]byte{8}, 41), make([]byte, 5))
	must(parser.Parse(withHeader(replication.FORMAT_DESCRIPTION_EVENT, description)))
	must(parser.Parse(withHeader(replication.TABLE_MAP_EVENT, tableMap)))
	return parser
}

// oracleImage spells an image of go-mysql's. What it lacks comes from before, if there is one.
func oracleImage(e *replication.RowsEvent, n int, table *schema.Table, before []Value) []Value {
	image := make([]Value, len(table.Columns))
	copy(image, before)
	for i, value := range e.Rows[n] {
		text, column := fmt.Sprint(value), table.Columns[i]
		switch v := value.(type) {
		case nil:
			if !slices.Contains(e.SkippedColumns[n], i) {
				image[i] = Value{State: Null}
			}
			continue
		case []byte:
			text = string(v)
		case float64:
			text = string(Spell(column, []byte(text), nil).Text)
		case int64:
			if column.Kind == schema.Bit {
				text = fmt.Sprint(uint64(v))
			}
		case string:
			if column.Kind == schema.Time && column.Scale > 0 && !strings.Contains(v, ".") {
				text += "." + strings.Repeat("0", column.Scale)
			}
		}
		image[i] = Value{State: Known, Text: []byte(text)}
	}
	return image
}

func TestAgreesWithGoMySQL(t *testing.T) {
	var buf Buffer
	for seed := range uint64(200) {
		r := newRandom(seed)
		table := r.table(1 + r.IntN(1<<r.IntN(10)))
		tableMap := table.tableMap()
		columns := r.Perm(len(table.columns))[:r.IntN(len(table.columns)+1)]
		slices.Sort(columns)
		d, oracle := decoderOf(tableMap, columns...), newOracle(tableMap)
		for range 3 {
			eventType, rows := plainEvents[r.IntN(len(plainEvents))], 1+r.IntN(4)
			body := table.event(eventType, rows, []float64{1, 1, 0.5}[r.IntN(3)])
			want := must(oracle.Parse(withHeader(eventType, body))).Event.(*replication.RowsEvent)
			buf.Reset()
			if err := d.Decode(&buf, eventType, body); err != nil || len(buf.Changes) != rows {
				t.Fatalf("seed %d: %d changes, want %d; error %v", seed, len(buf.Changes), rows, err)
			}
			clear(body)
			for n, change := range buf.Changes {
				checkChange(t, seed, change, want, n)
			}
		}
	}
}

func checkChange(t *testing.T, seed uint64, got Change, e *replication.RowsEvent, n int) {
	t.Helper()
	table := got.Selection.Table
	var op Op
	var before, after []Value
	switch e.Type() {
	case replication.EnumRowsEventTypeInsert:
		op, after = Insert, oracleImage(e, n, table, nil)
	case replication.EnumRowsEventTypeDelete:
		op, before = Delete, oracleImage(e, n, table, nil)
	default:
		op, before = Update, oracleImage(e, 2*n, table, nil)
		after = oracleImage(e, 2*n+1, table, before)
		for i := range before {
			if want := before[i].String() != after[i].String(); got.Changed.Has(i) != want {
				t.Fatalf("seed %d: column %d went from %v to %v, and changed = %v", seed, i, before[i], after[i], !want)
			}
		}
	}
	selected := func(image []Value) (values []Value) {
		for _, i := range got.Selection.Columns {
			if image != nil {
				values = append(values, image[i])
			}
		}
		return values
	}
	if got, want := fmt.Sprint(got.Op, got.Before, got.After), fmt.Sprint(op, selected(before), selected(after)); got != want {
		t.Fatalf("seed %d:\n got %s\nwant %s", seed, got, want)
	}
}

func TestDamagedEventAppendsNothing(t *testing.T) {
	table := newRandom(1).table(20)
	d, body := decoderOf(table.tableMap()), table.event(replication.UPDATE_ROWS_EVENTv2, 3, 1)
	var buf Buffer
	if err := d.Decode(&buf, replication.UPDATE_ROWS_EVENTv2, body); err != nil {
		t.Fatal(err)
	}
	size := buf.Size()
	for name, damaged := range map[string][]byte{
		"cut in the last row": body[:len(body)-1],
		"cut in the header":   body[:9],
		"of another table":    newRandom(1).table(19).event(replication.UPDATE_ROWS_EVENTv2, 1, 1),
	} {
		if err := d.Decode(&buf, replication.UPDATE_ROWS_EVENTv2, damaged); err == nil || buf.Size() != size {
			t.Errorf("an event %s: error %v, and the size went from %d to %d", name, err, size, buf.Size())
		}
	}
}

func TestCloneOutlivesBuffer(t *testing.T) {
	table := newRandom(2).table(20)
	d, body := decoderOf(table.tableMap()), table.event(replication.UPDATE_ROWS_EVENTv2, 1, 1)
	decode := func(buf *Buffer, body []byte) Change {
		buf.Reset()
		return must(buf, d.Decode(buf, replication.UPDATE_ROWS_EVENTv2, body)).Changes[0]
	}
	var reused Buffer
	decode(&reused, table.event(replication.UPDATE_ROWS_EVENTv2, 10, 1))
	clone := decode(&reused, body).Clone()
	decode(&reused, table.event(replication.UPDATE_ROWS_EVENTv2, 1, 1))
	if want := decode(&Buffer{}, body); !reflect.DeepEqual(clone, want) {
		t.Errorf("got %v, want %v", clone, want)
	}
}

func TestReusedBufferDoesNotAllocate(t *testing.T) {
	table := newRandom(3).table(200)
	d, body := decoderOf(table.tableMap()), table.event(replication.UPDATE_ROWS_EVENTv2, 20, 1)
	var buf Buffer
	decode := func() {
		buf.Reset()
		must(0, d.Decode(&buf, replication.UPDATE_ROWS_EVENTv2, body))
	}
	if n := testing.AllocsPerRun(10, decode); n != 0 {
		t.Errorf("%v allocations an event", n)
	}
}

// BenchmarkDecode reads 100 updated rows of 15 columns.
func BenchmarkDecode(b *testing.B) {
	const eventType = replication.UPDATE_ROWS_EVENTv2
	table := newRandom(4).table(15)
	tableMap, body := table.tableMap(), table.event(eventType, 100, 1)
	keysOnly := decoderOf(tableMap, 0, 1)
	keysOnly.selection.Compare = false
	for name, d := range map[string]*Decoder{"two columns": keysOnly, "two columns compared": decoderOf(tableMap, 0, 1), "all columns": decoderOf(tableMap)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			var buf Buffer
			for b.Loop() {
				buf.Reset()
				must(0, d.Decode(&buf, eventType, body))
			}
		})
	}
	b.Run("go-mysql", func(b *testing.B) {
		b.ReportAllocs()
		oracle, event := newOracle(tableMap), withHeader(eventType, body)
		for b.Loop() {
			must(oracle.Parse(event))
		}
	})
}
