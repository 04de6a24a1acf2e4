package rulefile

import (
	"context"
	"database/sql"

	"invalidator/canal/schema"
	"invalidator/mapping"
)

// Undecided reports, for each rule in order, whether Bind would refuse it for lack of a `sweep`.
func Undecided(ctx context.Context, rules *mapping.Rules, source *sql.DB, catalog *schema.Catalog) ([]bool, error) {
	omitted, err := omittedColumns(ctx, source, rules, catalog)
	if err != nil {
		return nil, err
	}
	return rules.Undecided(mapping.Environment{Catalog: catalog, Omitted: omitted}), nil
}
