package pipeline

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/canal/schema"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

const brokenInterval = 2 * time.Second

// broken names the rules that the tables no longer fit. They stay in force.
type broken struct{ names atomic.Pointer[[]string] }

func (b *broken) rules() []string {
	if names := b.names.Load(); names != nil {
		return *names
	}
	return nil
}

// rulesAndTables returns the rules that the live stream has taken up, with today's
// layouts, or nil while it is in a backlog or has yet to notice a reload.
func (t *term) rulesAndTables() (*mapping.Rules, *schema.Catalog) {
	live, rules := t.ledger.reading(), t.Rules.Current()
	layouts := live.Resume.Layouts
	if live.Backlog || layouts == nil || !slices.Equal(layouts.Watched, rules.Fingerprints()) {
		return nil, nil
	}
	return rules, layouts.Catalog
}

func (t *term) watchBrokenRules(ctx context.Context) error {
	var rules *mapping.Rules
	var catalog *schema.Catalog
	for {
		if current, tables := t.rulesAndTables(); current != nil && (current != rules || tables != catalog) {
			rules, catalog = current, tables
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
		if !wait.For(ctx, brokenInterval) {
			return ctx.Err()
		}
	}
}
