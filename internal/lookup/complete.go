package lookup

import (
	"context"
	"database/sql"

	"invalidator/mapping"
)

// Complete runs an output's lookups one after another, and returns it with their keys added.
func Complete(ctx context.Context, db *sql.DB, output mapping.Output) (mapping.Output, error) {
	whole := mapping.Output{Invalidations: output.Invalidations, Owed: output.Owed}
	for _, asked := range output.Lookups {
		found, err := Run(ctx, db, asked)
		if err != nil {
			return mapping.Output{}, err
		}
		whole.Invalidations, whole.Owed = append(whole.Invalidations, found.Invalidations...), append(whole.Owed, found.Owed...)
	}
	return whole, nil
}
