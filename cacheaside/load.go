package cacheaside

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"invalidator/cacheaside/entry"
)

// insideLoad is the context key that marks the reads made by a cache's own
// loaders.
type insideLoad struct{ cache *Cache }

// takeTurn waits for one of the MaxLoads turns. A load within a load uses the
// outer one's turn, or outer loads could hold every turn and wait for more.
func (c *Cache) takeTurn(ctx context.Context) (endTurn func(), err error) {
	if ctx.Value(insideLoad{c}) != nil {
		return func() {}, nil
	}
	if !c.turns.TryAcquire(1) {
		patience, cancel := context.WithTimeout(ctx, c.opts.MaxWait)
		defer cancel()
		if c.turns.Acquire(patience, 1) != nil {
			return nil, cmp.Or(ctx.Err(), ErrOverloaded)
		}
	}
	return c.endTurn, nil
}

func (c *Cache) endTurn() {
	c.turns.Release(1)
}

// runLoader returns within LoadTimeout, whatever load does. The turn ends only
// when load does, since until then it weighs on the source.
func (c *Cache) runLoader(ctx context.Context, keys []string, load BatchLoader, endTurn func()) (map[string][]byte, error) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, insideLoad{c}, true), c.opts.LoadTimeout)
	defer cancel()

	var values map[string][]byte
	done := make(chan error, 1)
	c.tasks.spawn(func() {
		err := errors.New("cacheaside: loader ended its goroutine")
		defer func() {
			if cause := recover(); cause != nil {
				err = fmt.Errorf("cacheaside: loader panicked: %v\n%s", cause, debug.Stack())
			}
			endTurn()
			done <- err
		}()
		values, err = load(ctx, slices.Clone(keys))
	})

	select {
	case err := <-done:
		if errors.Is(err, ErrNotFound) {
			if len(keys) == 1 {
				return nil, nil
			}
			// Which key is meant is unknown, and a guess would be cached.
			return nil, errors.New("cacheaside: a batch loader must leave out missing keys, not return ErrNotFound")
		}
		return values, err
	case <-ctx.Done():
		return nil, fmt.Errorf("cacheaside: loader did not return in time: %w", ctx.Err())
	}
}

// answer is what a loader's result says of key.
func answer(values map[string][]byte, key string) entry.Entry {
	value, ok := values[key]
	if !ok {
		return entry.Entry{Kind: entry.NotFound}
	}
	return entry.Entry{Kind: entry.Value, Payload: append([]byte{}, value...)}
}
