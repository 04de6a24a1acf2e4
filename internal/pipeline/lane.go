package pipeline

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"invalidator/canal"
	"invalidator/internal/cache"
	"invalidator/mapping"
)

// What the queues may hold, in bytes. The last two are shared out among the caches.
const (
	firstDeletesLimit  = 1 << 20
	deletePortion      = 128 << 10
	secondDeletesLimit = 32 << 20
	failuresLimit      = 16 << 20
)

// Once compressPast bytes of second deletes wait, further ones are compressed.
// A backlog brings a million keys in one delay.
const (
	compressPast     = 1 << 20
	worthCompressing = 4 << 10
)

// stalledAfter is how long one cache may keep the stream from the others.
const stalledAfter = 250 * time.Millisecond

// lane does one cache's work. Work that finds a queue full becomes a debt, so
// memory is bounded and nothing is dropped.
type lane struct {
	*term
	name  string
	cache *cache.Cache

	// firsts has a queue for the live stream and one for each kind of replay.
	firsts            [debtKinds]*queue
	seconds, failures *queue
	sweeps            *sweeps
	markers           *markers

	// pressing says that some debt is not for a shard that is away.
	pressing atomic.Bool
	latency  prometheus.Observer
}

func newLane(t *term, c *cache.Cache) *lane {
	share := len(t.Caches.All())
	l := &lane{
		term: t, name: c.Name(), cache: c,
		seconds:  newQueue(t.ledger, secondDeletesLimit/share, deletePortion),
		failures: newQueue(t.ledger, failuresLimit/share, failuresLimit/share/4),
		latency:  t.commitToDelete.WithLabelValues(c.Name()),
	}
	for kind := range l.firsts {
		l.firsts[kind] = newQueue(t.ledger, firstDeletesLimit, deletePortion)
	}
	l.sweeps, l.markers = newSweeps(l), &markers{lane: l, written: map[string]canal.Point{}}
	return l
}

func (l *lane) workers() []func(context.Context) error {
	workers := []func(context.Context) error{
		l.seconds.serve(func(w *work) bool { return l.clock.Ripe(w.mark) }, l.deleteAgain),
		l.storeFailures,
		l.sweeps.run,
	}
	for _, firsts := range l.firsts {
		// With two, Redis has a batch in hand while the other's reply is on its way.
		workers = append(workers, firsts.serve(atOnce, l.deleteFirst), firsts.serve(atOnce, l.deleteFirst))
	}
	return workers
}

func (l *lane) submit(ctx context.Context, origin span, invalidations []mapping.Invalidation) error {
	w, items := &work{invalidations: make([]mapping.Invalidation, 0, len(invalidations))}, 0
	for _, inv := range invalidations {
		if inv.Cache == "" || inv.Cache == l.name {
			w.invalidations, w.bytes, items = append(w.invalidations, inv), w.bytes+inv.Size(), items+inv.Len()
		}
	}
	if items == 0 {
		return nil
	}
	w.hold = l.ledger.open(l.name, origin, firstDelete, items)
	patience := forever
	if origin.debt == noDebt && len(l.lanes) > 1 {
		patience = stalledAfter
	}
	queued, err := l.firsts[origin.debt].put(ctx, w, patience)
	if !queued && err == nil {
		l.postpone(w.hold, firstDeletes)
	}
	return err
}

// deleteFirst is also the last delete of changes that were visible long enough before it.
func (l *lane) deleteFirst(ctx context.Context, w *work) {
	final := l.clock.Ripe(w.mark)
	if l.delete(ctx, w, final) && w.debt == noDebt {
		l.latency.Observe(max(time.Since(w.since), 0).Seconds())
	}
	if final {
		l.ledger.release(w.hold)
		return
	}
	l.ledger.update(w.hold, func(h *hold) { h.stage = secondDelete })
	if w.bytes >= worthCompressing && l.seconds.size() >= compressPast {
		w.compress()
	}
	if !l.seconds.offer(w) {
		l.postpone(w.hold, secondDeletes)
	}
}

func (l *lane) deleteAgain(ctx context.Context, w *work) {
	w.expand()
	l.delete(ctx, w, true)
	l.ledger.release(w.hold)
}

// delete reports whether the exact keys are gone. Sweeps and failures go on under holds of their own.
func (l *lane) delete(ctx context.Context, w *work, final bool) bool {
	for i := range w.invalidations {
		w.invalidations[i].Final = final
	}
	l.sweeps.add(w.span, w.invalidations)
	failures := l.cache.Apply(ctx, w.invalidations)
	l.fail(w.span, failures)
	return len(failures) == 0
}

// postpone gives up a hold's keys, and keeps their place in the binlog instead.
func (l *lane) postpone(h *hold, kind debtKind) {
	l.owe(h.span, kind)
	l.ledger.release(h)
}

func (l *lane) owe(owed span, kind debtKind) {
	l.ledger.owe(l.name, owed, kind)
	if kind == firstDeletes {
		l.pressing.Store(true)
	}
}
