package pipeline

import (
	"context"
	"maps"
	"sync"
	"time"

	"invalidator/canal"
	"invalidator/internal/wait"
)

type account struct {
	cache string
	debt  debtKind
}

// ledger lists all unfinished work. Work enters it before the stream's
// position does, and leaves it only when done, stored, or taken over by another hold.
type ledger struct {
	mu    sync.Mutex
	holds map[*hold]struct{}
	// accruing has the debts that no replay has taken up, and shelved those that none can.
	accruing map[account]*hold
	shelved  map[account]span
	// shards lists for each cache the shards that have forgotten no delete but those owed.
	shards map[string][]string
	live   progress
	// stirred, unless it is nil, is closed by the next hold.
	stirred chan struct{}
}

// progress is where the live stream is.
type progress struct {
	canal.Batch
	heardAt time.Time
	// foreign is the last point that is worth a checkpoint, and gapped says that there has been a gap.
	foreign canal.Point
	gapped  bool
}

func newLedger() *ledger {
	return &ledger{holds: map[*hold]struct{}{}, accruing: map[account]*hold{}, shelved: map[account]span{}, shards: map[string][]string{}}
}

func (l *ledger) advance(batch canal.Batch) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.live.Batch, l.live.heardAt, l.live.gapped = batch, time.Now(), l.live.gapped || batch.Gap != nil
	if batch.Foreign {
		l.live.foreign = batch.Mark.Point
	}
}

func (l *ledger) reading() progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.live
}

func (l *ledger) busy() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.holds) > 0
}

// pause paces a periodic job. It waits for short if there is work, and otherwise
// until short after some arrives, or for long. So an idle daemon seldom wakes.
func (l *ledger) pause(ctx context.Context, short, long time.Duration) error {
	l.mu.Lock()
	if l.stirred == nil && len(l.holds) == 0 {
		l.stirred = make(chan struct{})
	}
	stirred := l.stirred
	l.mu.Unlock()
	if stirred != nil {
		select {
		case <-stirred:
		case <-ctx.Done():
		case <-time.After(long):
			return nil
		}
	}
	wait.For(ctx, short)
	return ctx.Err()
}

func (l *ledger) open(cache string, origin span, at stage, items int) *hold {
	h := &hold{origin, cache, at, items}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enter(h)
	return h
}

func (l *ledger) enter(h *hold) {
	l.holds[h] = struct{}{}
	if l.stirred != nil {
		close(l.stirred)
		l.stirred = nil
	}
}

func (l *ledger) release(h *hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.holds, h)
}

func (l *ledger) update(h *hold, change func(*hold)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(h)
}

// merge has one hold take over another.
func (l *ledger) merge(into, other *hold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	into.span, into.items = into.join(other.span), into.items+other.items
	delete(l.holds, other)
}

// owe records that a cache is owed a replay of a span.
func (l *ledger) owe(cache string, owed span, kind debtKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owed.debt = kind
	if debt := l.accruing[account{cache, kind}]; debt != nil {
		debt.span = debt.join(owed)
		return
	}
	debt := &hold{span: owed, cache: cache, stage: replaying}
	l.accruing[account{cache, kind}] = debt
	l.enter(debt)
}

// shelve keeps a debt in the checkpoint without counting it as pending.
func (l *ledger) shelve(cache string, owed span) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shelved[account{cache, owed.debt}] = owed
}

// takeDebt hands a debt to its replay, or returns nil. Later ones accrue anew.
func (l *ledger) takeDebt(cache string, kind debtKind) *hold {
	l.mu.Lock()
	defer l.mu.Unlock()
	debt := l.accruing[account{cache, kind}]
	delete(l.accruing, account{cache, kind})
	return debt
}

func (l *ledger) shardsOf(cache string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.shards[cache]
}

func (l *ledger) setShards(cache string, shards []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.shards[cache] = shards
}

// view is the ledger at one moment.
type view struct {
	progress
	// checkpoint has nothing behind it but finished work and debts.
	checkpoint *canal.Resume
	debts      map[account]span
	shards     map[string][]string
	holds      int
	items      [stages]int
	// oldest is the time of the oldest change that awaits its first delete.
	oldest time.Time
}

func (l *ledger) view() view {
	l.mu.Lock()
	defer l.mu.Unlock()
	v := view{progress: l.live, checkpoint: l.live.Resume, debts: maps.Clone(l.shelved), shards: maps.Clone(l.shards), holds: len(l.holds)}
	if l.live.Backlog && l.live.Lag > 0 {
		v.oldest = l.live.heardAt.Add(-l.live.Lag)
	}
	for h := range l.holds {
		v.items[h.stage] += h.items
		if h.stage != secondDelete && h.debt != secondDeletes {
			v.oldest = earlier(v.oldest, h.since)
		}
		if h.debt == noDebt {
			if v.checkpoint == nil || h.from.Before(v.checkpoint.Point) {
				v.checkpoint = h.from
			}
			continue
		}
		key, owed := account{h.cache, h.debt}, h.span
		if others, ok := v.debts[key]; ok {
			owed = owed.join(others)
		}
		v.debts[key] = owed
	}
	return v
}
