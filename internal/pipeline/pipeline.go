// Package pipeline takes row changes to both of their deletes. Whatever it
// has not finished is in its ledger, and the checkpoint follows the ledger.
package pipeline

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/deadletter"
	"invalidator/internal/cache"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/rulefile"
	"invalidator/internal/state"
	"invalidator/retry"
)

// Config holds the parts that a pipeline works with.
type Config struct {
	Name     string
	Delay    time.Duration
	Source   *mysqlconn.Server
	Replicas []*mysqlconn.Server
	Rules    *rulefile.Live
	Caches   *cache.Set
	Store    *state.Store
	// Kafka is nil if there is none. The caller runs its worker; the leader runs Table's.
	Kafka   *retry.Kafka
	Table   *deadletter.Table
	Retrier *retry.Retrier
	Log     *zap.Logger
}

// Pipeline is one process's part: the leader's, or a standby's. It is a prometheus.Collector.
type Pipeline struct {
	Config
	counters
	standby atomic.Bool
	term    atomic.Pointer[term]
}

// New does not connect.
func New(config Config) *Pipeline { return &Pipeline{Config: config, counters: newCounters()} }

// Run leads whenever no other process does, until ctx ends or a server refuses it.
func (p *Pipeline) Run(ctx context.Context) error {
	for {
		lease, err := p.Store.Acquire(ctx, p.Log, func() {
			if !p.standby.Swap(true) {
				p.Log.Info("another process is the leader; standing by")
			}
		})
		p.standby.Store(false)
		if err != nil {
			return err
		}
		err = p.lead(ctx, lease)
		lease.Release()
		if !errors.Is(err, state.ErrDeposed) {
			return err
		}
		p.Log.Warn("lost the lease to another process")
	}
}

// Ready reports whether this is a standby, or a leader with a stored checkpoint and an open stream.
func (p *Pipeline) Ready() bool {
	t := p.term.Load()
	return p.standby.Load() || t != nil && t.started.Load() && t.stream.Connected()
}

// retries is what the queues still owe, dead letters apart.
func (p *Pipeline) retries() (backlog retry.Backlog) {
	if p.Kafka != nil {
		backlog = p.Kafka.Backlog()
	}
	if p.term.Load() != nil {
		backlog = backlog.Plus(p.Table.Backlog())
	}
	return backlog
}
