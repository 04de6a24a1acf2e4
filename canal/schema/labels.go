package schema

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"invalidator/internal/mysqlconn"
)

// readLabels recovers the labels in which information_schema has put "?" for an emoji.
func (d description) readLabels(ctx context.Context) error {
	for _, t := range d.found {
		for i := range t.Columns {
			c := &t.Columns[i]
			if maxBytes(c.Charset) < 4 || !strings.Contains(strings.Join(c.Labels, ""), "?") {
				continue
			}
			if err := d.recoverLabels(ctx, t.Name, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// recoverLabels reads no rows. A recursive query's columns take their types from
// its first part, so the numbers of its second part come back as labels.
func (d description) recoverLabels(ctx context.Context, table Name, c *Column) error {
	var wanted []string
	for i, label := range c.Labels {
		if number := uint64(i + 1); strings.Contains(label, "?") {
			if c.Kind == Set {
				number = 1 << i
			}
			wanted = append(wanted, fmt.Sprintf("SELECT %d AS i, %d AS n", i, number))
		}
	}
	recovered := 0
	err := eachRow(ctx, d.db, func(row []string) {
		if i, err := strconv.Atoi(row[0]); err == nil && i >= 0 && strings.Map(withoutEmoji, row[1]) == c.Labels[i] {
			c.Labels[i] = row[1]
			recovered++
		}
	}, fmt.Sprintf(`WITH RECURSIVE labels (i, label) AS (
		SELECT -1, t.%s FROM (SELECT 1) AS one LEFT JOIN %s.%s AS t ON FALSE
		UNION ALL SELECT wanted.i, wanted.n FROM labels JOIN (%s) AS wanted ON labels.i = -1
		) SELECT i, label FROM labels`, quote(c.Name), quote(table.Database), quote(table.Table), strings.Join(wanted, " UNION ALL ")))
	if err != nil && mysqlconn.Code(err) == 0 {
		return err
	}
	c.LossyLabels = recovered < len(wanted)
	return nil
}

func withoutEmoji(r rune) rune {
	if r > 0xFFFF {
		return '?'
	}
	return r
}
