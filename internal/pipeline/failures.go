package pipeline

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/retry"
)

// failureLinger gathers failures, so that an outage makes tasks by the batch.
const failureLinger = 250 * time.Millisecond

func unreachable(f cache.Failure) bool { return f.Unreachable }

// fail takes over what a cache did not do.
func (l *lane) fail(origin span, failures []cache.Failure) {
	if l.Kafka == nil {
		failures = l.oweUnreachable(origin, failures)
	}
	if len(failures) == 0 {
		return
	}
	w, items := &work{failures: failures}, 0
	for _, failure := range failures {
		w.bytes, items = w.bytes+failure.Work.Size(), items+failure.Work.Len()
	}
	w.hold = l.ledger.open(l.name, origin, storing, items)
	if !l.failures.offer(w) {
		l.postpone(w.hold, firstDeletes)
	}
}

// oweUnreachable turns an outage into a debt, which costs the state database
// nothing, and returns the other failures.
func (l *lane) oweUnreachable(origin span, failures []cache.Failure) []cache.Failure {
	if slices.ContainsFunc(failures, unreachable) {
		l.ledger.owe(l.name, origin, firstDeletes)
	}
	return slices.DeleteFunc(slices.Clone(failures), unreachable)
}

// storeFailures keeps each failure's hold until Kafka or the table has it.
func (l *lane) storeFailures(ctx context.Context) error {
	for {
		var lingered bool
		w, err := l.failures.take(ctx, func(w *work) bool {
			lingered = lingered || time.Since(w.queuedAt) > failureLinger
			return lingered
		})
		if err != nil {
			return err
		}
		err = wait.Persist(ctx, l.Log, "store failed deletes", func() error { return l.store(ctx, w) })
		if err != nil {
			return err
		}
		l.ledger.release(w.hold)
	}
}

func (l *lane) store(ctx context.Context, w *work) error {
	if l.Kafka != nil {
		err := l.Kafka.Enqueue(ctx, w.tasks())
		if err == nil || ctx.Err() != nil {
			return err
		}
		l.Log.Debug("Kafka did not take failed deletes", zap.Error(err))
	}
	if w.failures = l.oweUnreachable(w.span, w.failures); len(w.failures) == 0 {
		return nil
	}
	return l.Table.Enqueue(ctx, w.tasks())
}

func (w *work) tasks() []retry.Task {
	tasks := make([]retry.Task, len(w.failures))
	for i, failure := range w.failures {
		tasks[i] = retry.Task{Work: failure.Work, Origin: w.from.String(), ChangedAt: w.since, LastError: failure.Err.Error()}
	}
	return tasks
}
