package rulefile

import (
	"context"
	"database/sql"

	"invalidator/canal/schema"
	"invalidator/mapping"
)

// Undecided reports, for each rule in order, whether Bind would refuse it for lack of a `sweep`.
func Undecided(ctx context.Context, rules *mapping.Rules, source *sql.DB, catalog *schema.Catalog) (_ []bool, err error) {
	env := mapping.Environment{Catalog: catalog}
	if !catalog.Server().FullRowImage {
		if env.Omitted, err = omittedColumns(ctx, source, rules); err != nil {
			return nil, err
		}
	}
	return rules.Undecided(env), nil
}
