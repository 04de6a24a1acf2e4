package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/canal/schema"
	"invalidator/mapping"
)

const brokenInterval = 500 * time.Millisecond

// broken names the rules that the tables no longer fit. They stay in force.
type broken struct{ names atomic.Pointer[[]string] }

func (b *broken) rules() []string {
	if names := b.names.Load(); names != nil {
		return *names
	}
	return nil
}

func (t *term) watchBrokenRules(ctx context.Context) error {
	var rules *mapping.Rules
	var catalog *schema.Catalog
	for {
		live, current := t.ledger.reading(), t.Rules.Current()
		layouts := live.Resume.Layouts
		// In a backlog the layouts are older than the rules, and just after a reload they may lack tables.
		upToDate := !live.Backlog && layouts != nil && slices.Equal(layouts.Watched, current.Fingerprints())
		if upToDate && (current != rules || layouts.Catalog != catalog) {
			rules, catalog = current, layouts.Catalog
			var names []string
			for _, problem := range rules.Broken(catalog) {
				if !slices.Contains(t.broken.rules(), problem.Rule) {
					t.Log.Error("a rule no longer fits its table", zap.String("rule", problem.Rule), zap.String("reason", problem.Reason))
				}
				names = append(names, problem.Rule)
			}
			slices.Sort(names)
			t.broken.names.Store(new(slices.Compact(names)))
		}
		if err := sleep(ctx, brokenInterval); err != nil {
			return err
		}
	}
}
