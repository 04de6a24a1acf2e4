package state

import (
	"context"
	"time"

	"invalidator/internal/mysqlconn"
)

// OwedSweep says that a rule with `sweep: false` left keys that may be stale.
type OwedSweep struct {
	Rule string `json:"rule"`
	// Pattern shows the latest sweep that was withheld.
	Pattern string    `json:"pattern"`
	Since   time.Time `json:"since"`

	renewed string
}

// OweSweep records a withheld sweep.
func (s *Store) OweSweep(ctx context.Context, rule, pattern string) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	_, err := s.server.ExecContext(ctx, `INSERT INTO invalidator.owed_sweeps VALUES (?, ?, LEFT(?, 4096), UTC_TIMESTAMP(6), UTC_TIMESTAMP(6))
		ON DUPLICATE KEY UPDATE pattern = LEFT(?, 4096), renewed = UTC_TIMESTAMP(6)`, s.name, rule, pattern, pattern)
	return err
}

// OwedSweeps lists the rules that are owed a sweep.
func (s *Store) OwedSweeps(ctx context.Context) ([]OwedSweep, error) {
	records, err := mysqlconn.Records(ctx, s.server,
		"SELECT rule, pattern, since, renewed FROM invalidator.owed_sweeps WHERE name = ? ORDER BY rule", s.name)
	if isMissing(err) {
		return nil, nil
	}
	owed := make([]OwedSweep, len(records))
	for i, record := range records {
		owed[i] = OwedSweep{Rule: record["rule"], Pattern: record["pattern"], renewed: record["renewed"]}
		if owed[i].Since, err = time.Parse(time.DateTime, record["since"]); err != nil {
			break
		}
	}
	return owed, s.server.NeedsGrant(err, Grant)
}

// SettleSweep forgets a sweep that OwedSweeps listed, unless it has been owed again since.
func (s *Store) SettleSweep(ctx context.Context, owed OwedSweep) error {
	_, err := s.server.ExecContext(ctx,
		"DELETE FROM invalidator.owed_sweeps WHERE name = ? AND rule = ? AND renewed = ?", s.name, owed.Rule, owed.renewed)
	return s.server.NeedsGrant(err, Grant)
}
