package pipeline

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/internal/lookup"
	"invalidator/internal/mysqlconn"
	"invalidator/mapping"
)

const (
	lookupsLimit  = 8 << 20
	lookupPortion = 64 << 10
	lookupPause   = time.Second
	// abandonAfter is how long the server may reject a lookup before its columns
	// count as unknown. A server that is away is waited for.
	abandonAfter = time.Minute
)

// lookups runs the rules' queries beside the stream, once their changes are visible on the source.
type lookups struct {
	*term
	fresh, failed *queue
}

func newLookups(t *term) *lookups {
	return &lookups{t, newQueue(t.ledger, lookupsLimit, lookupPortion), newQueue(t.ledger, lookupsLimit, lookupPortion)}
}

func (q *lookups) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return q.fresh.serve(func(w *work) bool { return q.clock.Visible(w.mark) }, q.resolve)(ctx)
	})
	group.Go(func() error {
		return q.failed.serve(func(w *work) bool { return time.Since(w.queuedAt) > lookupPause }, q.resolve)(ctx)
	})
	return group.Wait()
}

// submit never holds up the live stream. A replay, which serves one lane, waits for room.
func (q *lookups) submit(ctx context.Context, lanes []*lane, origin span, asked []mapping.Lookup) error {
	if len(asked) == 0 {
		return nil
	}
	w := &work{lookups: slices.Clip(asked), bytes: lookupBytes(asked)}
	if origin.debt == noDebt {
		w.hold = q.ledger.open("", origin, lookingUp, len(asked))
		q.offer(q.fresh, w)
		return nil
	}
	w.hold = q.ledger.open(lanes[0].name, origin, lookingUp, len(asked))
	if err := await(ctx, func() bool { return !q.failed.full() }); err != nil {
		return err
	}
	_, err := q.fresh.put(ctx, w, forever)
	return err
}

func lookupBytes(asked []mapping.Lookup) (bytes int) {
	for _, one := range asked {
		bytes += one.Size()
	}
	return bytes
}

func (q *lookups) offer(to *queue, w *work) {
	if to.offer(w) {
		return
	}
	for _, l := range q.lanesOf(w) {
		q.ledger.owe(l.name, w.span, firstDeletes)
	}
	q.ledger.release(w.hold)
}

func (q *lookups) lanesOf(w *work) []*lane {
	return slices.DeleteFunc(slices.Clone(q.lanes), func(l *lane) bool { return w.cache != "" && w.cache != l.name })
}

func (q *lookups) resolve(ctx context.Context, w *work) {
	var failed []mapping.Lookup
	for _, one := range w.lookups {
		output, err := lookup.Run(ctx, q.Source.DB, one)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			q.lookupFailures.WithLabelValues(one.Rule()).Inc()
			if mysqlconn.Code(err) == 0 || w.failingSince.IsZero() || time.Since(w.failingSince) < abandonAfter {
				q.Log.Warn("a lookup failed; trying again", zap.String("rule", one.Rule()), zap.Error(err))
				failed = append(failed, one)
				continue
			}
			q.Log.Error("a lookup keeps failing; its columns count as unknown", zap.String("rule", one.Rule()), zap.Error(err))
			output = one.Abandon()
		}
		if q.dispatch(ctx, q.lanesOf(w), w.span, output) != nil {
			return
		}
	}
	if len(failed) == 0 {
		q.ledger.release(w.hold)
		return
	}
	w.lookups, w.bytes, w.failingSince = failed, lookupBytes(failed), earlier(w.failingSince, time.Now())
	q.offer(q.failed, w)
}
