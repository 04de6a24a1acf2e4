package cacheaside

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
)

// errAbandoned means that a queued load was not run, since no read awaited it.
var errAbandoned = errors.New("cacheaside: load abandoned")

// insideLoad is the context key that marks the reads made by a cache's own
// loaders.
type insideLoad struct{ cache *Cache }

func (c *Cache) hasTurn(ctx context.Context) bool {
	return ctx.Value(insideLoad{c}) != nil
}

// ticket is one load's place in the queue for a turn, which the reads that await
// the load can end early.
type ticket struct {
	readers atomic.Int64
	// lent says that a loader awaits this load, which therefore shares its turn.
	// Otherwise loaders could hold every turn and wait for loads that need one.
	lent  atomic.Bool
	ended context.Context
	end   context.CancelFunc
}

func newTicket() *ticket {
	t := &ticket{}
	t.ended, t.end = context.WithCancel(context.Background())
	return t
}

// attend counts a read as awaiting the loads of pending, until it calls leave. A
// load that all its reads have left goes out of the queue, so that under overload
// the turns go to reads that are still there.
func (c *Cache) attend(ctx context.Context, pending flights) (leave func()) {
	var tickets []*ticket
	lend := c.hasTurn(ctx)
	for _, f := range pending {
		if t := f.ticket; t != nil {
			tickets = append(tickets, t)
			t.readers.Add(1)
			if lend {
				t.lent.Store(true)
				t.end()
			}
		}
	}
	return func() {
		for _, t := range tickets {
			if t.readers.Add(-1) == 0 {
				t.end()
			}
		}
	}
}

// takeTurn waits for one of the MaxLoads turns. A load within a load uses the
// outer one's.
func (c *Cache) takeTurn(ctx context.Context, t *ticket) (endTurn func(), err error) {
	if c.hasTurn(ctx) {
		return func() {}, nil
	}
	if c.turns.TryAcquire(1) {
		return c.endTurn, nil
	}
	patience, cancel := context.WithTimeout(ctx, c.opts.MaxWait)
	defer cancel()
	defer context.AfterFunc(t.ended, cancel)()
	switch {
	case c.turns.Acquire(patience, 1) == nil:
		return c.endTurn, nil
	case t.ended.Err() == nil:
		return nil, cmp.Or(ctx.Err(), ErrOverloaded)
	case t.lent.Load():
		return func() {}, nil
	}
	return nil, errAbandoned
}

func (c *Cache) endTurn() {
	c.turns.Release(1)
}
