package pipeline

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/lookup"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

const (
	lookupsLimit  = 4 << 20 // for each rule
	lookupPortion = 128 << 10
	lookupPause   = time.Second
	// abandonAfter is how long the server may reject a rule's lookups before their
	// columns count as unknown. A server that is away is waited for.
	abandonAfter = time.Minute
)

// lookups runs the rules' queries beside the stream, once their changes are
// visible on the source. Each rule has its own queue, so a slow one holds up no other.
type lookups struct {
	*term
	mu     sync.Mutex
	queues map[string]*queue
}

func (q *lookups) queueOf(rule string) *queue {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.queues[rule] == nil {
		q.queues[rule] = newQueue(q.ledger, lookupsLimit, lookupPortion)
		worker := &lookupWorker{term: q.term, rule: rule}
		q.spawn(q.queues[rule].serve(func(w *work) bool { return q.clock.Visible(w.mark) }, worker.resolve))
	}
	return q.queues[rule]
}

// submit does not hold up the live stream. What is owed, to a replay's lane or
// after a gap to all of them, waits for room.
func (q *lookups) submit(ctx context.Context, lanes []*lane, origin span, asked mapping.Lookup) error {
	waiting := q.queueOf(asked.Rule())
	workFor := func(cache string) *work {
		return &work{hold: q.ledger.open(cache, origin, lookingUp, 1), lookups: []mapping.Lookup{asked}, bytes: asked.Size()}
	}
	if origin.debt != noDebt {
		for _, l := range lanes {
			if _, err := waiting.put(ctx, workFor(l.name), forever); err != nil {
				return err
			}
		}
		return nil
	}
	if w := workFor(""); !waiting.offer(w) {
		for _, l := range lanes {
			l.owe(origin, firstDeletes)
		}
		q.ledger.release(w.hold)
	}
	return nil
}

type lookupWorker struct {
	*term
	rule         string
	failingSince time.Time
}

func (k *lookupWorker) resolve(ctx context.Context, w *work) {
	lanes := slices.DeleteFunc(slices.Clone(k.lanes), func(l *lane) bool { return w.cache != "" && w.cache != l.name })
	for _, asked := range mapping.MergeLookups(w.lookups) {
		if output, err := k.run(ctx, asked); err != nil || k.dispatch(ctx, lanes, w.span, output) != nil {
			return // the term has ended, and the hold keeps the checkpoint back
		}
	}
	k.ledger.release(w.hold)
}

// run fails only when ctx ends.
func (k *lookupWorker) run(ctx context.Context, asked mapping.Lookup) (mapping.Output, error) {
	for {
		output, err := lookup.Run(ctx, k.Source.DB, asked)
		if err == nil || ctx.Err() != nil {
			k.failingSince = time.Time{}
			return output, err
		}
		k.lookupFailures.WithLabelValues(k.rule).Inc()
		switch {
		case mysqlconn.Code(err) == 0:
			k.failingSince = time.Time{}
		case k.failingSince.IsZero():
			k.failingSince = time.Now()
		case time.Since(k.failingSince) > abandonAfter:
			k.Log.Error("a lookup keeps failing; its columns count as unknown", zap.String("rule", k.rule), zap.Error(err))
			return asked.Abandon(), nil
		}
		k.Log.Warn("a lookup failed; trying again", zap.String("rule", k.rule), zap.Error(err))
		if !wait.For(ctx, lookupPause) {
			return output, ctx.Err()
		}
	}
}
