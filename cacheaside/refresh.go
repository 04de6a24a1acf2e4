package cacheaside

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/entry"
)

// refreshInBackground starts a refresh of the due values that this process is
// not refreshing already. It never queues for a turn: a later read asks again.
func (c *Cache) refreshInBackground(caller context.Context, due outcomes, load BatchLoader) {
	if len(due) == 0 || c.opts.RefreshAhead == 0 || !c.turns.TryAcquire(1) {
		return
	}
	maps.DeleteFunc(due, func(key string, _ outcome) bool {
		_, busy := c.refreshing.LoadOrStore(key, struct{}{})
		return busy
	})
	if len(due) == 0 {
		c.endTurn()
		return
	}
	c.tasks.start(caller, func(ctx context.Context) {
		err := c.refresh(ctx, due, load, c.endTurn)
		for key := range due {
			c.refreshing.Delete(key)
		}
		if err != nil && ctx.Err() == nil {
			c.opts.OnError(fmt.Errorf("cacheaside: refresh: %w", err))
		}
	})
}

// refresh reloads values while they go on being served, and ends the turn that
// it is given. It claims each by writing its own token into the header, so a
// delete revokes a refresh just as it does a fill. A failed refresh leaves its
// claim to lapse, which spaces the attempts by Lease.
func (c *Cache) refresh(ctx context.Context, due outcomes, load BatchLoader, endTurn func()) error {
	keys := slices.Collect(maps.Keys(due))
	claim := entry.Entry{Kind: entry.Value, Token: newToken()}
	replies := c.link.each(ctx, keys, func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		return pipe.Eval(ctx, claimScript, keys[i:i+1], due[keys[i]].entry.Stamp(), c.claimHeader(claim))
	})
	var held []string
	for i, reply := range replies {
		if succeeded(reply) {
			held = append(held, keys[i])
		}
	}
	if len(held) == 0 {
		endTurn()
		return nil
	}

	stop := c.watchdog(ctx, held, claim)
	values, err := c.runLoader(ctx, held, load, endTurn)
	stop()
	if err != nil {
		return err
	}
	c.store(ctx, held, claim, values)
	return nil
}

// claimHeader marks a value as not due for the length of a lease, which keeps
// other readers from refreshing it too.
func (c *Cache) claimHeader(claim entry.Entry) []byte {
	claim.FreshUntil = time.Now().Add(c.opts.Lease)
	return claim.Encode()
}
