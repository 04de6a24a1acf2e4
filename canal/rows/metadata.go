package rows

import (
	"slices"

	"invalidator/canal/charset"
	"invalidator/canal/schema"
)

// The parts of a TABLE_MAP's optional metadata that bear on values.
const (
	partSigns               = 1
	partDefaultCharset      = 2
	partCharsets            = 3
	partNames               = 4
	partSetLabels           = 5
	partEnumLabels          = 6
	partLabelDefaultCharset = 10
	partLabelCharsets       = 11
)

// readOptional reads what binlog_row_metadata adds. Each part has an entry for
// every column of certain kinds, and for no other.
func (m *TableMap) readOptional(c *cursor) bool {
	numbers := m.fieldsOf(schema.Integer, schema.Decimal, schema.Float, schema.Year)
	labelled := m.fieldsOf(schema.Enum, schema.Set)
	strings := m.fieldsOf(schema.Binary, schema.Vector)
	if m.mariaDB {
		strings = m.fieldsOf(schema.Binary, schema.Spatial)
	}
	for c.more() {
		tag := c.number(1)
		part := &cursor{rest: c.counted()}
		switch tag {
		case partSigns:
			readSigns(part, numbers)
		case partDefaultCharset:
			readDefaultCharset(part, strings)
		case partCharsets:
			readCharsets(part, strings)
		case partLabelDefaultCharset:
			readDefaultCharset(part, labelled)
		case partLabelCharsets:
			readCharsets(part, labelled)
		case partSetLabels:
			readLabels(part, m.fieldsOf(schema.Set))
		case partEnumLabels:
			readLabels(part, m.fieldsOf(schema.Enum))
		case partNames:
			m.named = true
			for i := range m.fields {
				m.fields[i].name = string(part.counted())
			}
		}
		if part.failed {
			return false
		}
	}
	for _, f := range labelled {
		f.labels = labelsInUTF8(f.labels, f.charset)
	}
	return !c.failed
}

func (m *TableMap) fieldsOf(kinds ...schema.Kind) []*field {
	var found []*field
	for i := range m.fields {
		if f := &m.fields[i]; slices.Contains(kinds, f.kind()) {
			found = append(found, f)
		}
	}
	return found
}

func readSigns(part *cursor, fields []*field) {
	bits := part.take(bitmapSize(len(fields)))
	if part.failed {
		return
	}
	for i, f := range fields {
		f.hasSign, f.unsigned = true, bits[i/8]&(0x80>>(i%8)) != 0
	}
}

func readCharset(part *cursor) string { return charset.ByCollationID(uint64(part.packed())) }

func readCharsets(part *cursor, fields []*field) {
	for _, f := range fields {
		f.charset = readCharset(part)
	}
}

// readDefaultCharset reads the commonest charset, then the columns that differ.
func readDefaultCharset(part *cursor, fields []*field) {
	common := readCharset(part)
	for _, f := range fields {
		f.charset = common
	}
	for part.more() {
		i := part.packed()
		if i < 0 || i >= len(fields) {
			part.fail()
			return
		}
		fields[i].charset = readCharset(part)
	}
}

func readLabels(part *cursor, fields []*field) {
	for _, f := range fields {
		f.hasLabels = true
		for n := part.packed(); n > 0 && !part.failed; n-- {
			f.labels = append(f.labels, string(part.counted()))
		}
	}
}

// labelsInUTF8 returns no labels unless it can convert them all.
func labelsInUTF8(labels []string, from string) []string {
	for i, label := range labels {
		text, ok := charset.ByName(from).AppendUTF8(nil, []byte(label))
		if !ok {
			return nil
		}
		labels[i] = string(text)
	}
	return labels
}
