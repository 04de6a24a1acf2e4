package rows

import (
	"fmt"

	"invalidator/canal/schema"
)

const (
	tableIDSize = 6
	flagsSize   = 2
	// No server allows more than 4,096 columns.
	maxColumns = 8192
)

// TableMap is what a TABLE_MAP event says about the rows that follow it. It is
// never modified.
type TableMap struct {
	name    schema.Name
	mariaDB bool
	fields  []field
	// named says that the event has full metadata: names and labels.
	named bool
}

// TableName reads just the start of a TABLE_MAP event's body, which is the
// event without its header and checksum.
func TableName(body []byte) (id uint64, name schema.Name, err error) {
	c := cursor{rest: body}
	id, name = readTableName(&c)
	if c.failed {
		return 0, schema.Name{}, fmt.Errorf("read table map: %w", errDamaged)
	}
	return id, name, nil
}

func readTableName(c *cursor) (uint64, schema.Name) {
	id := littleEndian(c.take(tableIDSize))
	c.take(flagsSize)
	database := c.take(c.number(1))
	c.take(1)
	table := c.take(c.number(1))
	c.take(1)
	return id, schema.Name{Database: string(database), Table: string(table)}
}

// ParseTableMap reads a TABLE_MAP event's body, and keeps no reference to it.
func ParseTableMap(body []byte, mariaDB bool) (*TableMap, error) {
	c := cursor{rest: body}
	m := &TableMap{mariaDB: mariaDB}
	_, m.name = readTableName(&c)
	if err := m.readFields(&c); err != nil {
		return nil, fmt.Errorf("read table map of %q: %w", m.name, err)
	}
	return m, nil
}

func (m *TableMap) readFields(c *cursor) error {
	codes := c.counted()
	meta := cursor{rest: c.counted()}
	nullable := c.take(bitmapSize(len(codes)))
	if c.failed || len(codes) == 0 || len(codes) > maxColumns {
		return errDamaged
	}
	m.fields = make([]field, len(codes))
	for i, code := range codes {
		f, err := readField(code, &meta)
		if err != nil {
			return fmt.Errorf("column %d: %w", i+1, err)
		}
		f.nullable = hasBit(nullable, i)
		m.fields[i] = f
	}
	if meta.failed || meta.more() || !m.readOptional(c) {
		return errDamaged
	}
	return nil
}
