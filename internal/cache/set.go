// Package cache is the one place that runs an invalidation on Redis, be that
// one server, a master behind Sentinel or a cluster.
//
// It keeps its own map of the masters and a plain client for each, because
// health, sweeps and markers are all matters of one shard.
package cache

import (
	"context"
	"fmt"
	"slices"

	"invalidator/internal/wait"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// Set is the caches that --redis names. It is a prometheus.Collector.
type Set struct {
	caches []*Cache
	*metrics
}

// Open reads specs, each URL or NAME=URL, and does not connect.
func Open(specs []string, log *zap.Logger) (*Set, error) {
	redis.SetLogger(clientLog{log.Sugar()})
	s := &Set{metrics: newMetrics()}
	for _, spec := range specs {
		name, addr, err := parseSpec(spec)
		if err == nil && s.Get(name) != nil {
			err = fmt.Errorf("two caches are named %q; give each its own name, as NAME=URL", name)
		}
		if err != nil {
			s.Close()
			return nil, err
		}
		s.caches = append(s.caches, newCache(name, addr, s.metrics, log))
	}
	return s, nil
}

// All returns the caches in the order given.
func (s *Set) All() []*Cache { return slices.Clone(s.caches) }

// Names returns the caches' names in the order given.
func (s *Set) Names() []string {
	names := make([]string, len(s.caches))
	for i, c := range s.caches {
		names[i] = c.name
	}
	return names
}

// Get returns the cache of that name, or nil.
func (s *Set) Get(name string) *Cache {
	for _, c := range s.caches {
		if c.name == name {
			return c
		}
	}
	return nil
}

// Run keeps Health current while no work arrives, and returns nil when ctx ends.
func (s *Set) Run(ctx context.Context) error {
	for {
		pause := healthyProbeEvery
		for _, c := range s.caches {
			c.probe()
			if !c.Health().whole() {
				pause = downProbeEvery
			}
		}
		if !wait.For(ctx, pause) {
			return nil
		}
	}
}

// Close ends all connections and waits for the work in the background.
func (s *Set) Close() {
	for _, c := range s.caches {
		c.close()
	}
}

type clientLog struct{ log *zap.SugaredLogger }

func (l clientLog) Printf(_ context.Context, format string, args ...any) {
	l.log.Debugf(format, args...)
}
