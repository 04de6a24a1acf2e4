package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"

	"invalidator/cacheaside/entry"
)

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
