package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/canal"
	"invalidator/internal/state"
	"invalidator/internal/visibility"
	"invalidator/internal/wait"
)

// farewellTimeout bounds the last checkpoint of a leader that is stopped.
const farewellTimeout = 2 * time.Second

// term is one spell as the leader.
type term struct {
	*Pipeline
	stream   *canal.Stream
	clock    *visibility.Clock
	ledger   *ledger
	lanes    []*lane
	lookups  *lookups
	withheld *withheld
	saver    *saver
	broken   broken
	// spawn runs a part until the term ends, and ends the term if the part fails.
	spawn func(func(context.Context) error)
	// started is set once the first checkpoint is stored.
	started atomic.Bool
}

func (p *Pipeline) lead(ctx context.Context, lease *state.Lease) error {
	t := &term{Pipeline: p, clock: visibility.New(p.Source, p.Replicas, p.Delay, p.Log), ledger: newLedger(), withheld: newWithheld(p.Store)}
	t.lookups, t.saver = &lookups{term: t, queues: map[string]*queue{}}, &saver{term: t, lease: lease}
	for _, c := range p.Caches.All() {
		t.lanes = append(t.lanes, newLane(t, c))
	}
	defer p.term.Store(nil)

	group, working := errgroup.WithContext(ctx)
	t.spawn = func(run func(context.Context) error) { group.Go(func() error { return run(working) }) }
	t.spawn(lease.Keep)
	t.spawn(t.start)
	err := group.Wait()

	if ctx.Err() != nil && t.started.Load() {
		farewell, cancel := context.WithTimeout(context.WithoutCancel(ctx), farewellTimeout)
		defer cancel()
		if err := t.saver.saveIfChanged(farewell, t.ledger.view()); err != nil {
			p.Log.Warn("could not store a last checkpoint; the next start repeats some deletes", zap.Error(err))
		}
		t.checkShards(farewell)
	}
	return err
}

// start sets the leader's parts going, each as soon as it has what it needs.
func (t *term) start(ctx context.Context) error {
	var from *canal.Resume
	err := wait.Persist(ctx, t.Log, "read the checkpoint", func() (err error) {
		from, err = t.restore(ctx)
		return err
	})
	if err != nil {
		return err
	}
	live := t.newFlow(from, t.lanes, noDebt)
	live.passed, t.stream = t.ledger.advance, live.stream
	t.term.Store(t)
	t.spawn(live.run)
	t.spawn(func(ctx context.Context) error { return t.Table.Run(ctx, t.Retrier) })
	for _, l := range t.lanes {
		for _, run := range l.workers() {
			t.spawn(run)
		}
	}

	if err := wait.Until(ctx, func() bool { return t.ledger.reading().Resume != nil }); err != nil {
		return err
	}
	t.Log.Info("leading", zap.Stringer("position", t.ledger.view().checkpoint.Position))
	t.spawn(func(ctx context.Context) error { return t.clock.Run(ctx, t.ledger.pause, t.stream.Reconnect) })
	t.spawn(t.withheld.watch)
	t.spawn(t.watchBrokenRules)
	t.spawn(t.keepFilters)
	for _, l := range t.lanes {
		t.spawn(func(ctx context.Context) error { return l.replayDebts(ctx, firstDeletes) })
		t.spawn(func(ctx context.Context) error { return l.replayDebts(ctx, secondDeletes) })
	}

	// A shard gets its marker once the checkpoint lists it.
	t.checkShards(ctx)
	err = wait.Persist(ctx, t.Log, "store the checkpoint", func() error { return t.saver.saveIfChanged(ctx, t.ledger.view()) })
	if err != nil {
		return err
	}
	t.checkShards(ctx)
	t.started.Store(true)
	for _, l := range t.lanes {
		t.spawn(l.markers.run)
	}
	return t.saver.run(ctx)
}

// restore takes over the last leader's debts, and returns where it was, or nil at the first start.
func (t *term) restore(ctx context.Context) (*canal.Resume, error) {
	status, err := t.Store.Status(ctx)
	checkpoint := status.Checkpoint
	if err != nil || checkpoint == nil {
		return nil, err
	}
	for _, debt := range checkpoint.Debts {
		owed := span{mark: canal.Mark{Point: debt.Until}, since: debt.Since, debt: firstDeletes}
		if debt.SecondOnly {
			owed.debt = secondDeletes
		}
		if owed.from, err = t.Store.Resume(ctx, debt.From); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(t.lanes, func(l *lane) bool { return l.name == debt.Cache }); i >= 0 {
			t.lanes[i].owe(owed, owed.debt)
		} else {
			t.Log.Warn("a cache that is owed deletes is not among --redis; they are kept for its return", zap.String("cache", debt.Cache))
			t.ledger.shelve(debt.Cache, owed)
		}
	}
	for _, l := range t.lanes {
		l.markers.resumedAt = checkpoint.Resume.Point
	}
	for cache, shards := range checkpoint.Shards {
		t.ledger.setShards(cache, shards)
	}
	return t.Store.Resume(ctx, checkpoint.Resume)
}

func (t *term) checkShards(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	var group errgroup.Group
	for _, l := range t.lanes {
		group.Go(func() error { return l.markers.check(ctx) })
	}
	if err := group.Wait(); err != nil {
		t.Log.Debug("cannot check the markers in Redis", zap.Error(err))
	}
}
