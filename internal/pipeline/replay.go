package pipeline

import (
	"context"
	"time"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/internal/wait"
)

// replayPause separates looks at the debts, and so one replay from the next.
const replayPause = 250 * time.Millisecond

// replayDebts pays the lane's debts of one kind. Each kind has its own replay,
// so that first deletes never wait for a replica.
func (l *lane) replayDebts(ctx context.Context, kind debtKind) error {
	var recoveries uint64
	for {
		if err := l.ledger.pause(ctx, replayPause, forever); err != nil {
			return err
		}
		if !l.hasRoom() {
			continue
		}
		if health := l.cache.Health(); kind == firstDeletes {
			// A replay for a shard that is still away would only fail again.
			if !l.pressing.Swap(false) && health.Degraded && health.Recoveries == recoveries {
				continue
			}
			recoveries = health.Recoveries
		}
		if debt := l.ledger.takeDebt(l.name, kind); debt != nil {
			if err := l.replay(ctx, debt); err != nil {
				return err
			}
			l.ledger.release(debt)
		}
	}
}

func (l *lane) hasRoom() bool {
	return !l.cache.Health().Down && !l.failures.full() && !l.sweeps.full()
}

// replay reads a debt's stretch of the binlog again, beside the live stream.
func (l *lane) replay(ctx context.Context, debt *hold) error {
	owed := debt.span
	l.replays.WithLabelValues(l.name).Inc()
	l.Log.Info("replaying the binlog", zap.String("cache", l.name), zap.Stringer("from", owed.from.Position),
		zap.Bool("second_deletes_only", owed.debt == secondDeletes))
	f := l.newFlow(owed.from, []*lane{l}, owed.debt)
	f.admit = func(ctx context.Context, batch *canal.Batch) (bool, error) {
		last := !batch.Backlog || batch.Resume.Era == owed.mark.Era && !batch.Resume.Before(owed.mark.Point)
		// After a failover or a gap this stream numbers its eras differently from
		// the live one, so its positions cannot be compared with any other.
		if batch.Resume.Era != owed.from.Era {
			batch.Resume = owed.from
		}
		if batch.Mark.Era != owed.from.Era {
			batch.Mark.Era = l.clock.Read().Era
		}
		return last, wait.Until(ctx, func() bool {
			return len(batch.Changes) == 0 || l.hasRoom() && (owed.debt == firstDeletes || l.clock.Ripe(batch.Mark))
		})
	}
	f.passed = func(batch canal.Batch) {
		l.ledger.update(debt, func(h *hold) {
			h.from = batch.Resume
			if batch.CommittedAt.After(h.since) {
				h.since = batch.CommittedAt
			}
		})
	}
	return f.run(ctx)
}
