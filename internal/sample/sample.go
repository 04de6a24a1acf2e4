package sample

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"math/big"
	mathrand "math/rand/v2"
	"slices"
	"strings"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

const (
	// scanFactor is how many rows may be scanned for each that is drawn.
	scanFactor = 100
	// seeks is at how many places a table that is too big to scan is read.
	seeks = 100
)

// Sample returns n rows from all over the table, or every row of a smaller one.
// Its cost does not grow with the table.
func (t *Table) Sample(ctx context.Context, n int) ([]Row, error) {
	head, err := t.read(ctx, fmt.Sprintf("%s LIMIT %d", t.selectFrom(), n+1))
	if err != nil || len(head) <= n {
		return head, err
	}
	var count int
	err = t.reader.db.QueryRowContext(ctx, fmt.Sprintf("SELECT COUNT(*) FROM (SELECT 1 FROM %s LIMIT %d) AS head", t.name(), n*scanFactor)).Scan(&count)
	if err != nil {
		return nil, fmt.Errorf("count the rows of %s: %w", t.Selection.Table.Name, err)
	}
	// The margin makes it all but certain that chance keeps n rows.
	share := (float64(n) + 6*math.Sqrt(float64(n)) + 20) / float64(max(count, 1))
	drawn, err := t.read(ctx, fmt.Sprintf("SELECT * FROM (%s LIMIT %d) AS head WHERE RAND() < %f LIMIT %[2]d", t.selectFrom(), count, share))
	if err != nil {
		return nil, err
	}
	shuffle(drawn)
	if count == n*scanFactor && t.ordered && len(drawn) > 0 {
		sought, err := t.seek(ctx, n, drawn)
		if err != nil {
			return nil, err
		}
		drawn = distinct(append(sought, drawn...)) // seeks that hit a gap in the keys find too few
	}
	return drawn[:min(n, len(drawn))], nil
}

// seek reads runs of rows at random values of the key's first column.
func (t *Table) seek(ctx context.Context, n int, examples []Row) ([]Row, error) {
	column := t.identity[0]
	name := mysqlconn.Quote(column.Name)
	var least, most []byte
	if err := t.reader.db.QueryRowContext(ctx, fmt.Sprintf("SELECT MIN(%s), MAX(%[1]s) FROM %s", name, t.name())).Scan(&least, &most); err != nil {
		return nil, fmt.Errorf("find the range of %s: %w", t.Selection.Table.Name, err)
	}
	runs := make([]string, min(seeks, n))
	for i := range runs {
		value := between(column, least, most, examples[i%len(examples)].identity[0])
		if value == nil {
			return nil, nil
		}
		runs[i] = fmt.Sprintf("(%s WHERE %s >= %s %s LIMIT %d)", t.selectFrom(), name, literal(column, value), t.order(), (n+len(runs)-1)/len(runs))
	}
	return t.read(ctx, fmt.Sprintf("%s LIMIT %d", strings.Join(runs, " UNION ALL "), 2*n))
}

// between makes up a value in a column's range, or returns nil if it cannot. A
// string is the range's common start, then the tail of a real value, which has
// the right alphabet.
func between(column schema.Column, least, most, example []byte) []byte {
	switch column.Kind {
	case schema.Integer:
		low, lowValid := new(big.Int).SetString(string(least), 10)
		high, highValid := new(big.Int).SetString(string(most), 10)
		if !lowValid || !highValid || high.Cmp(low) <= 0 {
			return nil
		}
		offset, _ := rand.Int(rand.Reader, high.Sub(high, low)) // this reader never fails
		return low.Add(low, offset).Append(nil, 10)
	case schema.Text, schema.Binary:
		common := 0
		for common < min(len(least), len(most), len(example)) && least[common] == most[common] {
			common++
		}
		tail := example[common+mathrand.IntN(max(1, len(example)-common)):]
		value := slices.Concat(least[:common], tail)
		if column.Kind == schema.Text {
			value = bytes.ToValidUTF8(value, nil)
		}
		return value
	default:
		return nil
	}
}

func shuffle(drawn []Row) {
	mathrand.Shuffle(len(drawn), func(i, j int) { drawn[i], drawn[j] = drawn[j], drawn[i] })
}

func distinct(drawn []Row) []Row {
	seen := map[string]bool{}
	return slices.DeleteFunc(drawn, func(row Row) bool {
		identity := fmt.Sprintf("%q", row.identity)
		repeated := seen[identity]
		seen[identity] = true
		return repeated
	})
}
