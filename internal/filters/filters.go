// Package filters builds the Bloom filters that rules ask for, and keeps them in
// force while the daemon is adding every new value to them.
package filters

import (
	"context"
	"database/sql"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"invalidator/cacheaside/bloom"
	"invalidator/canal/schema"
	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

const (
	rulesPoll = 100 * time.Millisecond
	// idlePoll serves while no rule has a filter.
	idlePoll = time.Second
	// maxBuilds bounds the table scans under way, yet lets small tables pass a large one.
	maxBuilds = 2
)

// Config is what Run needs of the daemon.
type Config struct {
	Source *sql.DB
	Caches *cache.Set
	// Rules returns the rules with which every change read from now on is mapped,
	// or nil if there are none yet, and the layouts at the stream's position.
	Rules func() (*mapping.Rules, *schema.Catalog)
	// Barrier returns once every row that the daemon has read, those of a
	// transaction that it is still reading too, is visible on Source.
	Barrier func(ctx context.Context) error
	// CaughtUp reports that the stream is at the end of the binlog and nothing
	// is owed to the cache.
	CaughtUp func(cache string) bool
	Log      *zap.Logger
}

// definition is all that decides a filter's content. When any of it changes,
// the filter is dropped and built again.
type definition struct {
	bloom.Filter
	cache    string
	rule     string // its fingerprint
	timezone string
}

// Run keeps the filters of the current rules. When ctx ends it drops them, since
// nothing will add to them, and returns nil. A failure leaves a filter out of
// force, and is logged and retried.
//
// It trusts no filter that it did not build: the rules may have been different,
// or changes skipped, before it began.
func Run(ctx context.Context, cfg Config) error {
	return run(ctx, cfg, defaultTiming)
}

func run(ctx context.Context, cfg Config, timing timing) error {
	builds := semaphore.NewWeighted(maxBuilds)
	stops := map[definition]func(){}
	var keepers sync.WaitGroup
	defer keepers.Wait()

	var applied *mapping.Rules
	for ok, poll := true, rulesPoll; ok; ok = wait.For(ctx, poll) {
		rules, _ := cfg.Rules()
		if rules == applied || rules == nil {
			continue
		}
		applied = rules
		wanted := definitions(rules, cfg.Caches.Names())
		if poll = rulesPoll; len(wanted) == 0 {
			poll = idlePoll
		}
		for d, stop := range stops {
			if wanted[d] == nil {
				stop()
				delete(stops, d)
			}
		}
		for d, rule := range wanted {
			if stops[d] != nil {
				continue
			}
			k := &keeper{
				Config: cfg, timing: timing, builds: builds,
				filter: d.Filter, cache: cfg.Caches.Get(d.cache), rule: rule, location: rules.Location(),
			}
			k.Log = cfg.Log.With(zap.String("filter", d.Name), zap.String("cache", d.cache))
			keeping, cancel := context.WithCancel(ctx)
			stopped := make(chan struct{})
			stops[d] = func() { cancel(); <-stopped }
			keepers.Go(func() {
				defer close(stopped)
				k.keep(keeping)
			})
		}
	}
	return nil
}

func definitions(rules *mapping.Rules, caches []string) map[definition]*mapping.Rule {
	wanted, fingerprints := map[definition]*mapping.Rule{}, rules.Fingerprints()
	for i, rule := range rules.All() {
		for _, name := range caches {
			if f := rule.Filter; f != nil && (rule.Cache == "" || rule.Cache == name) {
				filter := bloom.Filter{Name: f.Name, Capacity: int(f.Capacity), ErrorRate: f.ErrorRate}
				wanted[definition{filter, name, fingerprints[i], rules.Location().String()}] = rule
			}
		}
	}
	return wanted
}
