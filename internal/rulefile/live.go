package rulefile

import (
	"context"
	"crypto/sha256"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

// Live is the rules in force, which follow their file.
type Live struct {
	Path   string
	Source *mysqlconn.Server
	// Caches are the names that rules may use, or nil for any.
	Caches []string
	Log    *zap.Logger

	// firstRead is the digest of what Read saw. Follow starts from it, since the
	// daemon may wait long for its source between the two.
	firstRead [sha256.Size]byte
	current   atomic.Pointer[mapping.Rules]
	invalid   atomic.Bool
}

// Read parses the file, for Adopt.
func (r *Live) Read() (parsed *mapping.Rules, err error) {
	r.firstRead = digest(r.Path) // taken first, so that no edit can fall between the two unseen
	return Read(r.Path)
}

// Invalid reports whether the file was refused, and older rules are in force.
func (r *Live) Invalid() bool { return r.invalid.Load() }

// Current returns the rules in force, or nil before Adopt has succeeded.
func (r *Live) Current() *mapping.Rules { return r.current.Load() }

// Adopt puts rules in force if they fit the source's tables, waiting for the
// source if need be. Those whose fingerprints are in accepted fit anyway.
func (r *Live) Adopt(ctx context.Context, parsed *mapping.Rules, accepted []string) error {
	return wait.Persist(ctx, r.Log, "check the rules against the tables", func() error {
		catalog, err := schema.Load(ctx, r.Source.DB, parsed)
		if err != nil {
			return err
		}
		bound, err := Bind(ctx, parsed, r.Source.DB, catalog, r.Caches, accepted)
		if err == nil {
			r.current.Store(bound)
		}
		return err
	})
}

// Follow reloads the file when it changes and at each signal, until ctx ends.
// Invalid rules leave the old ones in force.
func (r *Live) Follow(ctx context.Context, signals <-chan os.Signal) error {
	changed := make(chan struct{}, 1)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	watcher.Go(func() { watch(ctx, r.Path, r.firstRead, time.Tick(pollEvery), func() { wait.Wake(changed) }) })
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-changed:
		case <-signals:
		}
		parsed, err := Read(r.Path)
		if err == nil {
			err = r.Adopt(ctx, parsed, r.Current().Fingerprints())
		}
		r.invalid.Store(err != nil)
		if err == nil {
			r.Log.Info("reloaded the rules", zap.Int("rules", len(parsed.Names())))
		} else if ctx.Err() == nil {
			r.Log.Error("the rules file is invalid; the old rules stay in force", zap.Error(err))
		}
	}
}

// Everything is what the rules make of an unknown change to each of their tables,
// with no lookup left to run.
func (r *Live) Everything(ctx context.Context) (mapping.Output, error) {
	rules := r.Current()
	catalog, err := schema.Load(ctx, r.Source.DB, rules)
	if err != nil {
		return mapping.Output{}, err
	}
	var changes []rows.Change
	for _, table := range canal.Watched(catalog, rules) {
		changes = append(changes, rows.WholeTable(table))
	}
	output := rules.NewMapper().Map(changes)
	for _, asked := range output.Lookups {
		output.Add(asked.Abandon())
	}
	output.Lookups = nil
	return output, nil
}
