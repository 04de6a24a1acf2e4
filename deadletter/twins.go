package deadletter

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"invalidator/internal/mysqlconn"
	"invalidator/retry"
)

// withoutTwins leaves out the letters whose work an unresolved one already holds,
// as when both deletes of a key fail, or its row keeps changing. That one is renewed instead.
func (t *Table) withoutTwins(ctx context.Context, tx *sql.Tx, letters []retry.Task) ([]retry.Task, error) {
	var fresh []retry.Task
	var twins []string
	for page := range slices.Chunk(letters, pageRows) {
		args, digests := []any{t.name}, make([]string, len(page))
		for i, letter := range page {
			body, err := encodeBody(letter)
			if err != nil {
				return nil, err
			}
			digests[i] = digest(body)
			args = append(args, digests[i])
		}
		// Locking makes two twins that arrive together take turns.
		held := map[string]bool{}
		err := mysqlconn.EachRow(ctx, tx, func(row []string) { twins, held[row[1]] = append(twins, row[0]), true },
			`SELECT id, digest FROM invalidator.retries FORCE INDEX (by_digest)
			WHERE name = ? AND status = 'dead' AND digest IN `+tuples(1, len(page))+" FOR UPDATE", args...)
		if err != nil {
			return nil, err
		}
		for i, letter := range page {
			if !held[digests[i]] {
				fresh = append(fresh, letter)
			}
		}
	}
	_, err := t.apply(ctx, tx, twins, "UPDATE invalidator.retries SET renewed_at = UTC_TIMESTAMP(6) WHERE")
	return fresh, err
}

// serverTime is the clock that renewals go by.
func (t *Table) serverTime(ctx context.Context) (now time.Time, err error) {
	err = t.db.QueryRowContext(ctx, "SELECT UTC_TIMESTAMP(6)").Scan(utc{&now})
	return now, err
}

// renewedSince locks the letters, and picks those that an attempt which began
// then must leave as they are, because of this order:
//
//	replay: deletes the letter's key
//	daemon: fails to delete it for a later change, and finds this twin
//	replay: resolves the letter
func (t *Table) renewedSince(ctx context.Context, tx *sql.Tx, ids []string, began time.Time) (map[string]bool, error) {
	renewed, rows := map[string]bool{}, t.withIDs(ids)
	err := mysqlconn.EachRow(ctx, tx, func(row []string) { renewed[row[0]] = row[1] == "1" },
		"SELECT id, renewed_at >= ? FROM invalidator.retries FORCE INDEX (PRIMARY) WHERE "+rows.text+" FOR UPDATE",
		append([]any{began}, rows.args...)...)
	return renewed, err
}
