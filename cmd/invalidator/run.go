package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/canal"
	"invalidator/deadletter"
	"invalidator/internal/cache"
	"invalidator/internal/pipeline"
	"invalidator/internal/refusal"
	"invalidator/internal/rulefile"
	"invalidator/internal/state"
	"invalidator/internal/wait"
	"invalidator/mapping"
	"invalidator/retry"
)

type runCommand struct {
	DryRun bool `help:"Print what would be deleted, and write nothing anywhere."`
}

func (c *runCommand) Run(ctx context.Context, o *options) error {
	reload := make(chan os.Signal, 1)
	signal.Notify(reload, syscall.SIGHUP)
	defer signal.Stop(reload)
	rules := &rulefile.Live{Path: o.Rules, Log: o.log}
	parsed, err := rules.Read()
	if err != nil {
		return err
	}
	if rules.Source, err = o.openSource(); err != nil {
		return err
	}
	run := runDaemon
	if c.DryRun {
		run = dryRun
	}
	if err := run(ctx, o, rules, parsed, reload); ctx.Err() == nil {
		return err
	}
	return nil
}

func runDaemon(ctx context.Context, o *options, rules *rulefile.Live, parsed *mapping.Rules, reload <-chan os.Signal) error {
	p, err := newPipeline(o, rules)
	if err != nil {
		return err
	}
	defer p.Caches.Close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, o.Listen, p.Ready, p, p.Caches, p.Retrier) })
	group.Go(func() error { return p.Caches.Run(ctx) })
	group.Go(func() error { return checkCaches(ctx, p.Caches, o.log) })
	if p.Kafka != nil {
		defer p.Kafka.Close()
		group.Go(func() error { return p.Kafka.Run(ctx, p.Retrier, p.Table) })
	}
	group.Go(func() error {
		if err := adoptRules(ctx, p.Rules, parsed, p.Store); err != nil {
			return err
		}
		group.Go(func() error { return p.Rules.Follow(ctx, reload) })
		return p.Run(ctx)
	})
	return group.Wait()
}

func newPipeline(o *options, rules *rulefile.Live) (p *pipeline.Pipeline, err error) {
	config := pipeline.Config{Name: o.Name, Delay: o.Delay, Source: rules.Source, Rules: rules, Log: o.log}
	if config.Replicas, err = o.openReplicas(); err != nil {
		return nil, err
	}
	stateServer, err := o.openState()
	if err != nil {
		return nil, err
	}
	if config.Caches, err = o.openCaches(); err != nil {
		return nil, err
	}
	if config.Kafka, err = o.openKafka(func(ctx context.Context) error { return p.SweepForLostRetries(ctx) }); err != nil {
		return nil, err
	}
	rules.Caches = config.Caches.Names()
	config.Store = state.NewStore(stateServer, o.Name)
	config.Retrier = retry.NewRetrier(config.Caches, o.retryPolicy(), o.log)
	config.Table = deadletter.NewTable(stateServer.DB, o.Name, o.log)
	if config.Kafka != nil {
		config.Table.CopyTo(config.Kafka)
	}
	return pipeline.New(config), nil
}

// adoptRules waits for the servers, and refuses a source or rules that cannot serve.
func adoptRules(ctx context.Context, rules *rulefile.Live, parsed *mapping.Rules, store *state.Store) error {
	var accepted []string
	err := wait.Persist(ctx, rules.Log, "reach MySQL", func() error {
		if err := canal.Check(ctx, rules.Source); err != nil || store == nil {
			return err
		}
		status, err := store.Status(ctx)
		if status.Checkpoint != nil {
			accepted = status.Checkpoint.Accepted
		}
		return err
	})
	if err != nil {
		return err
	}
	return rules.Adopt(ctx, parsed, accepted)
}

// checkCaches fails only for a cache that answers and refuses us.
func checkCaches(ctx context.Context, caches *cache.Set, log *zap.Logger) error {
	var group errgroup.Group
	for _, c := range caches.All() {
		group.Go(func() error {
			err := c.Check(ctx)
			if err != nil && !refusal.Is(err) {
				log.Debug("starting without a cache", zap.String("cache", c.Name()), zap.Error(err))
				return nil
			}
			return err
		})
	}
	return group.Wait()
}
