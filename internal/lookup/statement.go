package lookup

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/mapping"
)

// statement joins a query's fragments with placeholders that have their
// columns' types. A bare string would be compared with a number as a double,
// and with bytes as UTF-8.
func statement(query *mapping.Query, parameters []schema.Column) string {
	var text strings.Builder
	for i, fragment := range query.Fragments {
		text.WriteString(fragment)
		if i < len(parameters) {
			text.WriteString(" " + placeholder(parameters[i]) + " ")
		}
	}
	return text.String()
}

// union repeats a statement, so that one round trip serves that many argument
// sets. Each row begins with the number of the branch that found it.
func union(statement string, branches int) string {
	selects := make([]string, branches)
	for i := range selects {
		selects[i] = fmt.Sprintf("(SELECT %d, lookup.* FROM (%s) AS lookup LIMIT %d)", i, statement, rowLimit+1)
	}
	return strings.Join(selects, " UNION ALL ")
}

func placeholder(column schema.Column) string {
	switch column.Kind {
	case schema.Integer, schema.Bit, schema.Year:
		if column.Unsigned || column.Kind == schema.Bit {
			return "CAST(? AS UNSIGNED)"
		}
		return "CAST(? AS SIGNED)"
	case schema.Decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(65,%d))", column.Scale)
	case schema.Binary, schema.Spatial, schema.Vector:
		return "UNHEX(?)"
	default:
		return "?"
	}
}

// argument writes a value for its placeholder, in a session whose zone is UTC.
// In the hour that clocks repeat, a TIMESTAMP's text stands for two instants,
// and later picks one.
func argument(column schema.Column, value rows.Value, location *time.Location, later bool) driver.Value {
	if value.State != rows.Known {
		return nil
	}
	text := string(value.Text)
	switch column.Kind {
	case schema.Integer, schema.Bit:
		// MySQL reads a string through a signed number, even for CAST AS UNSIGNED.
		if number, err := strconv.ParseUint(text, 10, 64); err == nil {
			return number
		}
	case schema.Binary, schema.Spatial, schema.Vector:
		text = fmt.Sprintf("%x", value.Text)
	case schema.Timestamp:
		if at, err := time.ParseInLocation(time.DateTime, text, location); err == nil { // the zero date has no zone
			text = twin(at, later).UTC().Format(time.DateTime) + text[len(time.DateTime):]
		}
	}
	return text
}

// twin returns the earlier or later instant at which clocks read as they do at this one.
func twin(at time.Time, later bool) time.Time {
	nearby := at.Add(-12 * time.Hour)
	if later {
		nearby = at.Add(12 * time.Hour)
	}
	_, offset := at.Zone()
	_, nearbyOffset := nearby.Zone()
	if other := at.Add(time.Duration(offset-nearbyOffset) * time.Second); other.Format(time.DateTime) == at.Format(time.DateTime) {
		return other
	}
	return at
}

// Describe returns the result columns of a lookup on the table, without reading rows.
func Describe(ctx context.Context, db *sql.DB, query *mapping.Query, table *schema.Table) ([]schema.Column, error) {
	parameters := make([]schema.Column, len(query.Parameters))
	for i, name := range query.Parameters {
		if column := table.ColumnIndex(name); column >= 0 {
			parameters[i] = table.Columns[column]
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 2*statementTimeout)
	defer cancel()
	var columns []schema.Column
	err := inSession(ctx, db, table.Name.Database, func(conn *sql.Conn) error {
		nulls := make([]any, len(parameters))
		result, err := conn.QueryContext(ctx, "SELECT * FROM ("+statement(query, parameters)+") AS lookup LIMIT 0", nulls...)
		if err != nil {
			return err
		}
		defer result.Close()
		if columns, err = columnsOf(result); err != nil {
			return err
		}
		return result.Err()
	})
	return columns, err
}
