package main

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"invalidator/canal/schema"
	"invalidator/internal/cache"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/rulefile"
	"invalidator/internal/state"
	"invalidator/mapping"
)

// boundRules are the rules as a daemon with the same flags would hold them.
type boundRules struct {
	*mapping.Rules
	source  *mysqlconn.Server
	catalog *schema.Catalog
}

// bindRules takes nil for caches that do not matter.
func (o *options) bindRules(ctx context.Context, caches *cache.Set) (b boundRules, err error) {
	parsed, err := rulefile.Read(o.Rules)
	if err != nil {
		return b, err
	}
	if b.source, err = o.openSource(); err != nil {
		return b, err
	}
	if err := b.source.Connect(ctx); err != nil {
		return b, err
	}
	var progress progressLine
	progress.show("reading the tables")
	defer progress.clear()
	accepted, known, err := o.recall(ctx)
	if err != nil {
		o.log.Debug("going on without the state database", zap.Error(err))
	}
	// The daemon's catalog remembers the types of dropped tables and columns, which their sweeps need.
	if known != nil {
		b.catalog, err = known.Reload(ctx, b.source.DB, parsed)
	} else {
		b.catalog, err = schema.Load(ctx, b.source.DB, parsed)
	}
	if err != nil {
		return b, err
	}
	var names []string
	if caches != nil {
		names = caches.Names()
	}
	b.Rules, err = rulefile.Bind(ctx, parsed, b.source.DB, b.catalog, names, accepted)
	return b, err
}

// recall returns the accepted rules and the catalog of the checkpoint, if there is one.
func (o *options) recall(ctx context.Context) ([]string, *schema.Catalog, error) {
	server, err := o.openState()
	if err != nil {
		return nil, nil, err
	}
	defer server.Close()
	store := state.NewStore(server, o.Name)
	status, err := store.Status(ctx)
	if status.Checkpoint == nil {
		return nil, nil, err
	}
	resume, err := store.Resume(ctx, status.Checkpoint.Resume)
	if err != nil || resume.Layouts == nil {
		return status.Checkpoint.Accepted, nil, err
	}
	return status.Checkpoint.Accepted, resume.Layouts.Catalog, nil
}

// choose returns the named rules in the file's order, or all of them for no names.
func (b boundRules) choose(names []string) ([]*mapping.Rule, error) {
	valid := b.Names()
	for _, name := range names {
		if !slices.Contains(valid, name) {
			return nil, fmt.Errorf("there is no rule %q%s", name, mapping.Suggest(name, valid))
		}
	}
	return slices.DeleteFunc(b.All(), func(rule *mapping.Rule) bool { return len(names) > 0 && !slices.Contains(names, rule.Name) }), nil
}
