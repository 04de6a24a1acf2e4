package pipeline

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"invalidator/internal/state"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

// withheldInterval is how soon the alert ends after `sweep` has settled it.
const withheldInterval = 2 * time.Second

// withheld keeps the sweeps that `sweep: false` left undone until the state database has them.
type withheld struct {
	store *state.Store

	mu sync.Mutex
	// unsaved has a pattern for each rule, and stored the rules that the state database lists.
	unsaved map[string]*string
	stored  map[string]bool
}

func newWithheld(store *state.Store) *withheld {
	return &withheld{store: store, unsaved: map[string]*string{}, stored: map[string]bool{}}
}

func (w *withheld) add(owed []mapping.Owed, log *zap.Logger) {
	if len(owed) == 0 {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for i, one := range owed {
		if i > 0 && owed[i-1].Rule == one.Rule {
			continue
		}
		if w.unsaved[one.Rule] == nil && !w.stored[one.Rule] {
			log.Warn("a rule with sweep: false may have left stale keys; see `invalidator sweep`", zap.String("rule", one.Rule))
		}
		w.unsaved[one.Rule] = new(one.Sweep.String())
	}
}

func (w *withheld) flush(ctx context.Context) error {
	w.mu.Lock()
	unsaved := maps.Clone(w.unsaved)
	w.mu.Unlock()
	for rule, pattern := range unsaved {
		if err := w.store.OweSweep(ctx, rule, *pattern); err != nil {
			return err
		}
		w.mu.Lock()
		if w.stored[rule] = true; w.unsaved[rule] == pattern {
			delete(w.unsaved, rule)
		}
		w.mu.Unlock()
	}
	return nil
}

func (w *withheld) watch(ctx context.Context) error {
	for {
		// While the state database is away, the last list stands.
		if owed, err := w.store.OwedSweeps(ctx); err == nil {
			w.mu.Lock()
			clear(w.stored)
			for _, one := range owed {
				w.stored[one.Rule] = true
			}
			w.mu.Unlock()
		}
		if !wait.For(ctx, withheldInterval) {
			return ctx.Err()
		}
	}
}

func (w *withheld) rules() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	rules := slices.AppendSeq(slices.Collect(maps.Keys(w.stored)), maps.Keys(w.unsaved))
	slices.Sort(rules)
	return slices.Compact(rules)
}
