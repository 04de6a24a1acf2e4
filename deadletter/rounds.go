package deadletter

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"invalidator/retry"
)

const (
	// roundPause is the usual time between scheduled tries at a dead letter.
	roundPause = 30 * time.Second
	// afterReturn is how long rounds follow one another closely once a cache is
	// back, since attempts that failed before then may yet end as letters.
	afterReturn = 30 * time.Second
	// maxCountPause bounds how long a new letter goes uncounted in a huge table.
	maxCountPause = time.Minute
)

// rounds tries each cache's dead letters: on a schedule while the cache is up,
// and at once when it comes back.
type rounds struct {
	*Table
	retrier *retry.Retrier
	running *sync.WaitGroup

	mu        sync.Mutex
	byCache   map[string]*round
	names     []string
	nextCount time.Time
}

type round struct {
	underWay bool
	// upSince is the return of the cache that the latest round answered.
	upSince time.Time
	next    time.Time
}

func (r *rounds) step(ctx context.Context) (time.Duration, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if began := time.Now(); !began.Before(r.nextCount) {
		names, err := r.caches(ctx, Dead, &r.dead)
		if err != nil {
			return 0, err
		}
		r.names, r.nextCount = names, began.Add(min(restFactor*time.Since(began), maxCountPause))
	}
	for _, name := range r.names {
		if r.byCache[name] == nil {
			r.byCache[name] = &round{}
		}
		state, since := r.byCache[name], r.retrier.UpSince(name)
		if state.underWay || since.IsZero() || since.Equal(state.upSince) && time.Now().Before(state.next) {
			continue
		}
		state.underWay, state.upSince = true, since
		r.running.Go(func() { r.try(ctx, name, state) })
	}
	return idlePoll, nil
}

func (r *rounds) try(ctx context.Context, cache string, state *round) {
	began := time.Now()
	outcome, err := r.replay(ctx, r.retrier, withStatus(Dead).and(where("cache = ?", []byte(cache))), changed, func(Outcome) {})
	rest := min(max(roundPause, restFactor*time.Since(began)), prunePause)
	if began.Sub(state.upSince) < afterReturn {
		rest = max(2*idlePoll, time.Since(began))
	}
	if err != nil && ctx.Err() == nil {
		r.log.Warn("cannot try the dead letters yet; trying again", zap.Error(err))
		rest = idlePoll
	}
	if outcome.Resolved > 0 {
		r.log.Info("resolved dead letters", zap.String("cache", cache), zap.Int64("letters", outcome.Resolved))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	state.underWay, state.next = false, time.Now().Add(rest)
}
