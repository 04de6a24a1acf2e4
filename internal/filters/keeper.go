package filters

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"invalidator/cacheaside/bloom"
	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

type timing struct {
	// tick is the time between renewals, and the least between builds.
	tick time.Duration
	// ttl is the longest that a filter stays in force without a caught-up daemon.
	ttl time.Duration
	// maxAge is when a filter is built again, to shed deleted rows.
	maxAge time.Duration
	// dropTimeout bounds a drop, which a shutdown waits for.
	dropTimeout time.Duration
}

var defaultTiming = timing{tick: 500 * time.Millisecond, ttl: 15 * time.Second, maxAge: 24 * time.Hour, dropTimeout: time.Second}

const longestRest = time.Minute

// keeper looks after one filter in one cache.
type keeper struct {
	Config
	timing
	builds   *semaphore.Weighted
	filter   bloom.Filter
	cache    *cache.Cache
	rule     *mapping.Rule
	location *time.Location

	// whole is the latest build that holds the whole table, until it is lost.
	whole atomic.Pointer[bloom.Build]
}

func (k *keeper) keep(ctx context.Context) {
	k.drop(ctx)
	defer k.drop(context.WithoutCancel(ctx))
	var building sync.WaitGroup
	building.Go(func() { k.keepBuilt(ctx) })
	k.keepInForce(ctx)
	building.Wait()
}

func (k *keeper) drop(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, k.dropTimeout)
	defer cancel()
	if client, err := k.cache.Client(ctx); err == nil {
		_ = k.filter.Drop(ctx, client) // failing that, it expires
	}
}

func (k *keeper) keepInForce(ctx context.Context) {
	failing := false
	for wait.For(ctx, k.tick) {
		build := k.whole.Load()
		if build == nil || !k.CaughtUp(k.cache.Name()) {
			continue
		}
		err := build.Enforce(ctx, k.ttl)
		if errors.Is(err, bloom.ErrBuildLost) {
			k.whole.CompareAndSwap(build, nil)
			k.Log.Info("the filter was dropped, expired or lost; every lookup passes until it is built again")
		} else if err != nil && !failing && ctx.Err() == nil {
			k.Log.Warn("cannot renew the filter", zap.Error(err))
		}
		failing = err != nil
	}
}

// keepBuilt rests after each build, the longer the more it cost or the more
// often it failed, so that a filter that keeps being dropped does not have its
// table scanned without pause.
func (k *keeper) keepBuilt(ctx context.Context) {
	var builtAt time.Time
	var rest, backoff time.Duration
	for wait.For(ctx, min(rest, longestRest)) {
		rest = k.tick
		if k.whole.Load() != nil && time.Since(builtAt) < k.maxAge || !k.CaughtUp(k.cache.Name()) {
			continue
		}
		start := time.Now()
		if err := k.build(ctx); err == nil {
			builtAt, backoff = time.Now(), 0
		} else if ctx.Err() == nil {
			backoff = min(2*max(backoff, k.tick), longestRest)
			k.Log.Warn("cannot build the filter; will try again", zap.Error(err))
		}
		rest = max(k.tick, backoff, time.Since(start))
	}
}

// build misses no row, because each is on one side of BeginBuild:
//
//	read before it: visible after the barrier, so the scan finds it
//	read after it:  the pipeline adds it to this build too
func (k *keeper) build(ctx context.Context) error {
	client, err := k.cache.Client(ctx)
	if err != nil {
		return err
	}
	if err := k.builds.Acquire(ctx, 1); err != nil {
		return err
	}
	defer k.builds.Release(1)

	build, err := k.filter.BeginBuild(ctx, client)
	if err != nil {
		return err
	}
	if err := k.Barrier(ctx); err != nil {
		return fmt.Errorf("wait for recent commits to be visible: %w", err)
	}
	count, err := k.fill(ctx, build)
	if err != nil {
		return err
	}
	k.whole.Store(build)
	k.Log.Info("built the filter", zap.Int("values", count))
	if count > k.filter.Capacity {
		k.Log.Warn("the filter holds more values than its capacity, so more absent rows pass than error_rate allows; raise capacity",
			zap.Int("values", count), zap.Int("capacity", k.filter.Capacity))
	}
	return nil
}

// fill adds every row's value, taking at most half of Redis's time.
func (k *keeper) fill(ctx context.Context, build *bloom.Build) (count int, err error) {
	_, catalog := k.Rules()
	tables := k.rule.Tables(catalog)
	if len(tables) == 0 {
		return 0, fmt.Errorf("no table matches %s", k.rule.Table())
	}
	for _, table := range tables {
		err := scanTable(ctx, k.Source, k.rule, table, k.location, func(values []string) error {
			count += len(values)
			start := time.Now()
			err := build.Add(ctx, values)
			wait.For(ctx, time.Since(start))
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("read %s: %w", table.Name, err)
		}
	}
	return count, nil
}
