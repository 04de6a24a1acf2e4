package draft

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
)

// mostVariants bounds the templates of one unique key, which each nullable column doubles.
const mostVariants = 64

// goZeroKinds are those that goctl's models print as MySQL does. Decimals become
// floats there, and times depend on the application's DSN.
var goZeroKinds = []schema.Kind{schema.Integer, schema.Year, schema.Time, schema.Enum, schema.Set, schema.Text, schema.Binary}

// draftGoZero gives the keys of `goctl model mysql datasource --cache`.
func draftGoZero(ctx context.Context, d *database) error {
	// A nullable column with a default is a plain Go value, not an sql.Null one.
	records, err := mysqlconn.Records(ctx, d.source, fmt.Sprintf(`SELECT TABLE_NAME AS t, COLUMN_NAME AS c FROM information_schema.COLUMNS
		WHERE TABLE_SCHEMA = _utf8mb4 x'%x' AND IS_NULLABLE = 'YES' AND COLUMN_DEFAULT <> 'NULL'`, d.name))
	if err != nil {
		return fmt.Errorf("read the columns' defaults: %w", err)
	}
	hasDefault := map[[2]string]bool{}
	for _, record := range records {
		hasDefault[[2]string{record["t"], record["c"]}] = true
	}
	return d.addByUniqueKeys(ctx, func(table *schema.Table, _ bool, columns []schema.Column) []string {
		prefix := "cache:" + camel(d.name) + ":" + camel(table.Name.Table)
		for _, column := range columns {
			prefix += ":" + withoutBraces(camel(column.Name))
		}
		keys := []string{prefix}
		for _, column := range columns {
			var longer []string
			for _, value := range goValues(column, column.Nullable && !hasDefault[[2]string{table.Name.Table, column.Name}]) {
				for _, key := range keys {
					longer = append(longer, key+":"+value)
				}
			}
			if keys = longer; len(keys) > mostVariants {
				return nil
			}
		}
		return keys
	})
}

// goValues returns templates for what %v prints of the column's field.
func goValues(column schema.Column, wrapped bool) []string {
	value := "{" + quoted(column.Name) + "}"
	switch {
	case !slices.Contains(goZeroKinds, column.Kind):
		return nil
	case !wrapped:
		return []string{value}
	case column.Kind == schema.Integer || column.Kind == schema.Year:
		return []string{"{{" + value + " true}}", "{{0 false}}"}
	default:
		return []string{"{{" + value + " true}}", "{{ false}}"}
	}
}

// camel turns user_info into userInfo and, as goctl does, ID into iD.
func camel(name string) string {
	var joined string
	for word := range strings.SplitSeq(name, "_") {
		joined += cases.Title(language.English, cases.NoLower).String(word)
	}
	if joined != "" && 'A' <= joined[0] && joined[0] <= 'Z' {
		return strings.ToLower(joined[:1]) + joined[1:]
	}
	return joined
}
