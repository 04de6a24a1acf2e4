package schema

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"invalidator/internal/mysqlconn"
)

// readLabels recovers the labels in which information_schema may have put "?" for an emoji.
func (d description) readLabels(ctx context.Context) error {
	for _, t := range d.found {
		for i := range t.Columns {
			if err := d.recoverLabels(ctx, t.Name, &t.Columns[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d description) recoverLabels(ctx context.Context, table Name, c *Column) error {
	column, from := mysqlconn.Quote(c.Name), table.Quoted()
	doubted := map[int]bool{}
	var numbers, samples []string
	for i, label := range c.Labels {
		if number := uint64(i + 1); strings.Contains(label, "?") && maxBytes(c.Charset) == 4 {
			if doubted[i] = true; c.Kind == Set {
				number = 1 << i
			}
			numbers = append(numbers, fmt.Sprintf("SELECT %d AS i, %d AS n", i, number))
			samples = append(samples, fmt.Sprintf("(SELECT %d, %s FROM %s WHERE %[2]s = %[4]d LIMIT 1)", i, column, from, number))
		}
	}
	if len(doubted) == 0 {
		return nil
	}
	for _, query := range []string{
		// A recursive query's columns take their types from its first part, so
		// the numbers of its second part come back as labels.
		fmt.Sprintf(`WITH RECURSIVE labels (i, label) AS (
			SELECT -1, t.%s FROM (SELECT 1) AS one LEFT JOIN %s AS t ON FALSE
			UNION ALL SELECT numbers.i, numbers.n FROM labels JOIN (%s) AS numbers ON labels.i = -1
			) SELECT i, label FROM labels`, column, from, strings.Join(numbers, " UNION ALL ")),
		// MySQL 8 returns the numbers, which leaves the labels that rows have.
		"SELECT /*+ MAX_EXECUTION_TIME(1000) */ * FROM (" + strings.Join(samples, " UNION ALL ") + ") AS samples",
	} {
		err := mysqlconn.EachRow(ctx, d.db, func(row []string) {
			if i, _ := strconv.Atoi(row[0]); doubted[i] && strings.Map(withoutEmoji, row[1]) == c.Labels[i] {
				c.Labels[i] = row[1]
				delete(doubted, i)
			}
		}, query)
		if refused := mysqlconn.Code(err) != 0; len(doubted) == 0 || err != nil && !refused {
			return err
		}
	}
	c.LossyLabels = true
	return nil
}

func withoutEmoji(r rune) rune {
	if r > 0xFFFF {
		return '?'
	}
	return r
}
