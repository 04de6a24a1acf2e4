package pipeline

import (
	"context"
	"time"

	"invalidator/internal/filters"
	"invalidator/internal/wait"
)

// caughtUpWithin is how far behind the daemon may be and still vouch for a Bloom filter.
const caughtUpWithin = 5 * time.Second

func (t *term) keepFilters(ctx context.Context) error {
	return filters.Run(ctx, filters.Config{
		Source: t.Source.DB, Caches: t.Caches, Log: t.Log, CaughtUp: t.caughtUp,
		Rules: t.rulesAndTables,
		Barrier: func(ctx context.Context) error {
			read := t.clock.Read()
			return wait.Until(ctx, func() bool { return t.clock.Visible(read) })
		},
	})
}

func (t *term) caughtUp(cache string) bool {
	v := t.ledger.view()
	_, owed := v.debts[account{cache, firstDeletes}]
	behind := max(v.Lag, time.Since(v.heardAt), time.Duration(age(v.oldest)*float64(time.Second)))
	return t.stream.Connected() && !v.Backlog && !owed && v.items[storing] == 0 && behind < caughtUpWithin && !t.awaitsRetries(cache)
}
