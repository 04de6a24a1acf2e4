// Package status tells how far the invalidation of one source has come, with
// or without a running daemon.
package status

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"invalidator/deadletter"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/state"
	"invalidator/retry"
)

// Config names the servers of one daemon.
type Config struct {
	Name  string
	Delay time.Duration
	State *mysqlconn.Server
	// Source and Kafka may be nil.
	Source *mysqlconn.Server
	Kafka  *retry.Kafka
}

// Report is the state at one moment.
type Report struct {
	Name string `json:"name"`
	// Leader and Position are empty where there is none.
	Leader   string `json:"leader"`
	Position string `json:"position"`
	// End is where the source's binlog ends.
	End string `json:"end"`
	// Lag is the age in seconds of the oldest change that is not yet deleted, or nil if that is not known.
	Lag           *float64 `json:"lag"`
	SecondDeletes int      `json:"pending_second_deletes"`
	Retries       int64    `json:"retries"`
	DeadLetters   int64    `json:"dead_letters"`
	Sweeps        int      `json:"sweeps"`
	OwedSweeps    []Owed   `json:"sweeps_owed"`
	OwedReplays   []Owed   `json:"replays_owed"`
	// Problems say why a figure is missing or too low.
	Problems []string `json:"problems"`
}

// Owed is a sweep that a rule is owed, or a replay that a cache is.
type Owed struct {
	Rule  string    `json:"rule,omitempty"`
	Cache string    `json:"cache,omitempty"`
	Since time.Time `json:"since"`
}

// Read fails only if the state database cannot be read.
func Read(ctx context.Context, config Config) (Report, error) {
	r := Report{Name: config.Name, OwedSweeps: []Owed{}, OwedReplays: []Owed{}, Problems: []string{}}
	store := state.NewStore(config.State, config.Name)
	stored, err := store.Status(ctx)
	if err != nil || stored.Checkpoint == nil {
		r.Leader = stored.Leader
		return r, err
	}
	var behind backlog
	if config.Source != nil {
		if behind, err = settle(ctx, config, store, &stored); err != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("the lag is not known: %v", err))
		} else if behind.gap != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("the binlog does not go on from the checkpoint, so every rule will be swept: %v", behind.gap))
		}
	}
	checkpoint := stored.Checkpoint
	r.Leader, r.Position, r.End = stored.Leader, checkpoint.Resume.String(), behind.end
	r.SecondDeletes, r.Sweeps = checkpoint.Work.SecondDeletes, checkpoint.Work.Sweeps
	all := retry.Backlog{Oldest: behind.since}.Plus(retry.Backlog{Oldest: checkpoint.Work.Oldest})
	for _, debt := range checkpoint.Debts {
		r.OwedReplays = append(r.OwedReplays, Owed{Cache: debt.Cache, Since: debt.Since})
		all = all.Plus(retry.Backlog{Oldest: debt.Since})
	}
	queued, err := r.readQueues(ctx, config, store)
	if all = all.Plus(queued); r.End != "" {
		r.Lag = new(0.0)
		if !all.Oldest.IsZero() {
			*r.Lag = max(time.Since(all.Oldest), time.Millisecond).Round(time.Millisecond).Seconds()
		}
	}
	return r, err
}

// readQueues returns the retries and the dead letters together.
func (r *Report) readQueues(ctx context.Context, config Config, store *state.Store) (retry.Backlog, error) {
	owed, err := store.OwedSweeps(ctx)
	if err != nil {
		return retry.Backlog{}, err
	}
	for _, sweep := range owed { // its pattern may hold a secret rule's values
		r.OwedSweeps = append(r.OwedSweeps, Owed{Rule: sweep.Rule, Since: sweep.Since})
	}
	counts, err := deadletter.NewTable(config.State.DB, config.Name, zap.NewNop()).Count(ctx)
	if err != nil {
		return retry.Backlog{}, err
	}
	if config.Kafka != nil {
		topic, err := config.Kafka.Count(ctx)
		if err != nil {
			r.Problems = append(r.Problems, fmt.Sprintf("the retries in Kafka are not counted: %v", err))
		}
		counts.Retries = counts.Retries.Plus(topic)
	}
	r.Retries, r.DeadLetters = counts.Retries.Tasks, counts.Letters.Tasks
	return counts.Retries.Plus(counts.Letters), nil
}
