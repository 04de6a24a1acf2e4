package pipeline

import (
	"context"
	"sync"

	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

// Past crowdedSweeps waiting, each is replaced by its rule's widest, if the
// rule allows that. Past maxSweeps they become a debt.
const (
	crowdedSweeps = 20_000
	maxSweeps     = 40_000
)

// sweeps gathers the sweeps that arrive during one pass for the next.
type sweeps struct {
	*lane
	arrived chan struct{}

	mu      sync.Mutex
	hold    *hold
	waiting []mapping.Invalidation
	seen    map[sweepKey]struct{}
}

type sweepKey struct {
	rule     string
	final    bool
	form     mapping.Form
	key, arg mapping.Pattern
}

func newSweeps(l *lane) *sweeps {
	return &sweeps{lane: l, arrived: make(chan struct{}, 1), seen: map[sweepKey]struct{}{}}
}

func (s *sweeps) full() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.seen) >= crowdedSweeps
}

func (s *sweeps) add(origin span, invalidations []mapping.Invalidation) {
	for _, inv := range invalidations {
		if len(inv.Sweeps) > 0 && !s.gather(origin, inv) {
			s.owe(origin, firstDeletes)
		}
	}
}

// gather reports whether there was room for all of the sweeps. Any batch fits in an empty list.
func (s *sweeps) gather(origin span, inv mapping.Invalidation) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	fresh := mapping.Invalidation{Rule: inv.Rule, Secret: inv.Secret, Final: inv.Final}
	full, fitted := len(s.seen) >= maxSweeps, true
	for _, sweep := range cache.SweepsOf(inv).Sweeps {
		widest := len(s.seen) >= crowdedSweeps && sweep.Wider != nil
		if widest {
			sweep = *sweep.Wider
		}
		key := sweepKey{inv.Rule, inv.Final, sweep.Form, sweep.Key, sweep.Arg}
		switch _, waiting := s.seen[key]; {
		case waiting:
		case full && !widest:
			fitted = false
		default:
			s.seen[key], fresh.Sweeps = struct{}{}, append(fresh.Sweeps, sweep)
		}
	}
	if len(fresh.Sweeps) > 0 {
		s.waiting = append(s.waiting, fresh)
	}
	if h := s.ledger.open(s.name, origin, sweeping, len(fresh.Sweeps)); s.hold == nil {
		s.hold = h
		wait.Wake(s.arrived)
	} else {
		s.ledger.merge(s.hold, h)
	}
	return fitted
}

func (s *sweeps) run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.arrived:
		}
		s.mu.Lock()
		h, pass := s.hold, s.waiting
		s.hold, s.waiting, s.seen = nil, nil, map[sweepKey]struct{}{}
		s.mu.Unlock()

		s.fail(h.span, s.cache.Sweep(ctx, pass))
		s.ledger.release(h)
	}
}
