package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"invalidator/canal"
	"invalidator/internal/state"
	"invalidator/internal/wait"
)

const (
	saveInterval = time.Second
	// saveCheck is how soon a checkpoint follows the last piece of work.
	saveCheck = 100 * time.Millisecond
)

// saver stores the checkpoint. Saving is itself a write in the binlog, so it
// saves only when something else has happened.
type saver struct {
	*term
	lease *state.Lease
	saved atomic.Pointer[savedCheckpoint]

	// These describe the last save.
	tenure  uint64
	resume  *canal.Resume
	summary []byte
}

type savedCheckpoint struct {
	state.Checkpoint
	// readEra is the era that the stream had reached, which the checkpoint may not have.
	readEra int64
}

func (s *saver) run(ctx context.Context) error {
	for checkedAt, wasBusy := time.Now(), false; ; {
		if err := s.ledger.pause(ctx, saveCheck, saveInterval); err != nil {
			return err
		}
		busy := s.ledger.busy()
		if time.Since(checkedAt) >= saveInterval || wasBusy && !busy {
			checkedAt = time.Now()
			err := wait.Persist(ctx, s.Log, "store the checkpoint", func() error { return s.saveIfChanged(ctx, s.ledger.view()) })
			if err != nil {
				return err
			}
		}
		wasBusy = busy
	}
}

func (s *saver) saveIfChanged(ctx context.Context, v view) error {
	// What the checkpoint passes must be stored first.
	if err := s.withheld.flush(ctx); err != nil {
		return err
	}
	outline := s.build(v, func(resume *canal.Resume) state.Place { return state.Place{Position: resume.Position} })
	outline.Resume.Position = canal.Position{Point: canal.Point{Era: v.checkpoint.Era, File: v.checkpoint.File}}
	summary, err := json.Marshal(outline)
	if err != nil {
		return err
	}
	tenure := s.lease.Tenure()
	if tenure == s.tenure && bytes.Equal(summary, s.summary) && !s.movedOn(v) {
		return nil
	}
	saved, err := s.lease.Save(ctx, func(place state.Placer) state.Checkpoint { return s.build(v, place) })
	if err != nil {
		s.saveFailures.Inc()
		return err
	}
	s.tenure, s.resume, s.summary = tenure, v.checkpoint, summary
	s.saved.Store(&savedCheckpoint{saved, v.Resume.Era})
	return nil
}

func (s *saver) movedOn(v view) bool {
	return s.saved.Load().readEra != v.Resume.Era || s.resume.Layouts != v.checkpoint.Layouts ||
		s.resume.Before(v.foreign) && s.resume.Before(v.checkpoint.Point)
}

func (s *saver) build(v view, place state.Placer) state.Checkpoint {
	checkpoint := state.Checkpoint{
		Resume: place(v.checkpoint), Shards: v.shards, Accepted: s.Rules.Current().Fingerprints(),
		Work: state.Work{Oldest: v.oldest, SecondDeletes: v.items[secondDelete], Sweeps: v.items[sweeping]},
	}
	for _, key := range slices.SortedFunc(maps.Keys(v.debts), func(a, b account) int {
		return cmp.Or(cmp.Compare(a.cache, b.cache), cmp.Compare(a.debt, b.debt))
	}) {
		owed := v.debts[key]
		checkpoint.Debts = append(checkpoint.Debts, state.Debt{
			Cache: key.cache, SecondOnly: key.debt == secondDeletes, From: place(owed.from), Until: owed.mark.Point, Since: owed.since,
		})
	}
	return checkpoint
}
