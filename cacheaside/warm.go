package cacheaside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/time/rate"
)

// Warming says what [Cache.Warm] loads, and how fast.
type Warming struct {
	// Keys lists the keys to warm, at the start of each round.
	Keys func(ctx context.Context) ([]string, error)
	// Load reads them from the source, at most 100 a call.
	Load BatchLoader
	// Rate is the number of keys to go through each second. The default is 100.
	Rate int
	// Every is the time from the start of one round to the start of the next.
	// Zero means one round.
	Every time.Duration
}

// Warm loads the keys that are not cached, and refreshes those that would be
// due before its next round. It works through leases as Get does, so it cannot
// store a stale row, and it skips keys that another reader is loading.
//
// A round stops at its first failure. With Every zero, Warm returns that error.
// Otherwise the error goes to Options.OnError, and Warm returns only when ctx
// ends or the Cache is closed.
func (c *Cache) Warm(ctx context.Context, w Warming) error {
	if w.Keys == nil || w.Load == nil {
		return errors.New("cacheaside: Warming needs Keys and Load")
	}
	w.Rate = positiveOr(w.Rate, 100)
	limiter := rate.NewLimiter(rate.Limit(w.Rate), min(max(1, w.Rate/10), 100))
	if w.Every <= 0 {
		return c.warmRound(ctx, w, limiter)
	}

	ticker := time.NewTicker(w.Every)
	defer ticker.Stop()
	for {
		if err := c.warmRound(ctx, w, limiter); err != nil && c.admit(ctx) == nil {
			c.opts.OnError(err)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return ctx.Err()
		case <-c.tasks.life.Done():
			return ErrClosed
		}
	}
}

func (c *Cache) warmRound(ctx context.Context, w Warming, limiter *rate.Limiter) error {
	keys, err := w.Keys(ctx)
	if err != nil {
		return fmt.Errorf("cacheaside: list keys to warm: %w", err)
	}
	for batch := range slices.Chunk(keys, limiter.Burst()) {
		// Limiter.WaitN would fail early, with an error of its own, on a deadline.
		sleep(ctx, limiter.ReserveN(time.Now(), len(batch)).Delay())
		if err := c.admit(ctx); err != nil {
			return err
		}
		if err := c.warmBatch(ctx, batch, w); err != nil {
			return fmt.Errorf("cacheaside: warm: %w", err)
		}
	}
	return nil
}

// warmBatch loads nothing while Redis is unavailable, as it could not be kept.
func (c *Cache) warmBatch(ctx context.Context, keys []string, w Warming) error {
	found := make(outcomes, len(keys))
	for i, o := range c.link.getMany(ctx, keys) {
		found[keys[i]] = o
	}
	var missing []string
	for key, o := range found {
		if o.state == absent {
			missing = append(missing, key)
		}
	}
	due := found.dueBy(time.Now().Add(w.Every))

	filling := c.fill(ctx, missing, w.Load)
	defer c.attend(ctx, filling)()
	err := c.await(ctx, filling, found)
	for _, o := range found {
		err = cmp.Or(err, o.err)
	}
	if err != nil || len(due) == 0 {
		return err
	}

	endTurn, err := c.takeTurn(ctx, newTicket())
	if err != nil {
		return err
	}
	refreshed := make(chan error, 1)
	c.tasks.start(ctx, func(ctx context.Context) { refreshed <- c.refresh(ctx, due, w.Load, endTurn) })
	select {
	case err := <-refreshed:
		return err
	case <-ctx.Done():
		return ctx.Err()
	case <-c.tasks.life.Done():
		return ErrClosed
	}
}
