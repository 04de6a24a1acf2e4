package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"invalidator/mapping"
)

// Sweep runs the Sweeps that are meant for this cache, and returns what failed.
// It returns once a whole pass that began after the call has covered every
// master. Calls that wait at the same time share that pass.
func (c *Cache) Sweep(ctx context.Context, invs []mapping.Invalidation) []Failure {
	var wanted []mapping.Invalidation
	for _, inv := range invs {
		if inv = SweepsOf(inv); c.wants(inv) {
			wanted = append(wanted, inv)
		}
	}
	if len(wanted) == 0 {
		return nil
	}
	p, err := c.sweep(ctx, wanted)
	var failures []Failure
	for _, inv := range wanted {
		if err != nil {
			failures = append(failures, c.failure(inv, err))
			continue
		}
		var b blame
		var messages []mapping.Sweep
		for _, sweep := range inv.Sweeps {
			if err := p.errorOf(sweep, inv.Final); err != nil {
				cause := b.on(err)
				cause.sweeps = append(cause.sweeps, sweep)
			} else if sweep.Form == mapping.Publish {
				messages = append(messages, sweep)
			}
		}
		for _, cause := range b { // a message must follow the retry too
			cause.sweeps = append(cause.sweeps, messages...)
		}
		for _, f := range p.unlistedBy(inv) {
			cause := b.on(f.err)
			cause.keys = append(cause.keys, f.item)
		}
		failures = append(failures, c.failures(inv, b)...)
	}
	return failures
}

// SweepsOf keeps the sweeps, and repeats the messages after them: a listener that
// was told during the pass may have reloaded a key that it had not reached.
func SweepsOf(inv mapping.Invalidation) mapping.Invalidation {
	if slices.ContainsFunc(inv.Sweeps, func(s mapping.Sweep) bool { return touchesKeys(s.Form) }) {
		inv.Sweeps = slices.Clip(inv.Sweeps)
		for _, op := range inv.Ops {
			if op.Form == mapping.Publish {
				inv.Sweeps = append(inv.Sweeps, mapping.Sweep{Form: op.Form, Key: mapping.Literal(op.Key), Arg: mapping.Literal(op.Arg)})
			}
		}
	}
	inv.Keys, inv.Ops = mapping.Keys{}, nil
	return inv
}

// sweepQueue holds the pass that has not begun. Its callers wait, which bounds it.
type sweepQueue struct {
	patterns atomic.Int64
	mu       sync.Mutex
	next     *sharedPass
	// running is held for the length of a pass.
	running sync.Mutex
}

type sharedPass struct {
	plan    *plan
	callers int
	cancel  context.CancelFunc
	done    chan struct{}
}

// sweep returns the finished plan that held invs.
func (c *Cache) sweep(ctx context.Context, invs []mapping.Invalidation) (*plan, error) {
	q := &c.sweeps
	var count int64
	for _, inv := range invs {
		count += int64(len(inv.Sweeps))
	}
	q.patterns.Add(count)
	defer q.patterns.Add(-count)

	if !slices.ContainsFunc(invs, func(inv mapping.Invalidation) bool { return slices.ContainsFunc(inv.Sweeps, needsScan) }) {
		p := newPlan(invs)
		c.carryOut(ctx, p)
		return p, nil
	}
	shared, err := c.joinPass(ctx, invs)
	if err != nil {
		return nil, err
	}
	select {
	case <-shared.done:
		return shared.plan, nil
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		if shared.callers--; shared.callers == 0 {
			shared.cancel()
			if q.next == shared {
				q.next = nil
			}
		}
		return nil, ctx.Err()
	}
}

func (c *Cache) joinPass(ctx context.Context, invs []mapping.Invalidation) (*sharedPass, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	q := &c.sweeps
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.next == nil {
		ctx, cancel := context.WithCancel(c.life)
		shared := &sharedPass{plan: newPlan(nil), cancel: cancel, done: make(chan struct{})}
		if !c.spawn(func() { c.runPass(ctx, shared) }) {
			cancel()
			return nil, errClosed
		}
		q.next = shared
	}
	q.next.callers++
	q.next.plan.add(invs)
	return q.next, nil
}

func (c *Cache) runPass(ctx context.Context, shared *sharedPass) {
	q := &c.sweeps
	defer close(shared.done)
	defer shared.cancel()
	q.running.Lock()
	defer q.running.Unlock()
	q.mu.Lock()
	if q.next == shared {
		q.next = nil
	}
	q.mu.Unlock()
	c.carryOut(ctx, shared.plan)
}

// Preview yields the keys that sweeps would delete or change, until yield
// returns false. It yields a tag, not its members, and may repeat a key.
func (c *Cache) Preview(ctx context.Context, sweeps []mapping.Sweep, yield func(key string) bool) error {
	var patterns []mapping.Pattern
	for _, sweep := range sweeps {
		if touchesKeys(sweep.Form) {
			patterns = append(patterns, sweep.Key)
		}
	}
	if len(patterns) == 0 {
		return nil
	}
	index := mapping.NewPatternIndex(patterns)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var mu sync.Mutex
	stopped := false
	err := c.scanAll(ctx, index.Glob(), func(_ sender, keys []string) {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			if !stopped && matchesAny(index, key) && !yield(key) {
				stopped = true
				stop()
			}
		}
	})
	if stopped && errors.Is(err, context.Canceled) {
		return nil
	}
	return c.named(err)
}
