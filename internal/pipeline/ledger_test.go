package pipeline

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"invalidator/canal"
)

func resumeAt(offset uint64) *canal.Resume {
	return &canal.Resume{Position: canal.Position{Point: canal.Point{Offset: offset}}}
}

// batchSpan is the span of the batch that runs from one offset to the next.
func batchSpan(offset uint64) span {
	return span{from: resumeAt(offset), mark: canal.Mark{Point: canal.Point{Offset: offset + 1}}}
}

// However work is merged, postponed and finished, a restart finds every unfinished batch again.
func TestTheCheckpointAndDebtsCoverAllUnfinishedWork(t *testing.T) {
	type piece struct {
		*hold
		batches []uint64
	}
	for seed := range uint64(50) {
		random, l := rand.New(rand.NewPCG(seed, 0)), newLedger()
		var open []piece
		var postponed []uint64
		pick := func() piece {
			i := random.IntN(len(open))
			p := open[i]
			open = slices.Delete(open, i, i+1)
			return p
		}
		for offset := range uint64(200) {
			open = append(open, piece{l.open("a", batchSpan(offset), firstDelete, 1), []uint64{offset}})
			l.advance(canal.Batch{Resume: resumeAt(offset + 1)})
			for len(open) > 1 && random.IntN(3) > 0 {
				switch p := pick(); random.IntN(4) {
				case 0:
					other := pick()
					l.merge(p.hold, other.hold)
					open = append(open, piece{p.hold, append(p.batches, other.batches...)})
				case 1:
					l.owe("a", p.span, firstDeletes)
					postponed = append(postponed, p.batches...)
					fallthrough
				default:
					l.release(p.hold)
				}
			}
			v, oldest := l.view(), offset+1
			for _, p := range open {
				oldest = min(oldest, slices.Min(p.batches))
			}
			if v.checkpoint.Offset != oldest {
				t.Fatalf("seed %d: the checkpoint is %d, and the oldest open batch %d", seed, v.checkpoint.Offset, oldest)
			}
			if debt := v.debts[account{"a", firstDeletes}]; len(postponed) > 0 &&
				(debt.from.Offset != slices.Min(postponed) || debt.mark.Offset != slices.Max(postponed)+1) {
				t.Fatalf("seed %d: the debt is %d to %d, for batches %v", seed, debt.from.Offset, debt.mark.Offset, postponed)
			}
		}
	}
}

func TestADebtStaysInTheCheckpointWhileItIsReplayed(t *testing.T) {
	l := newLedger()
	l.advance(canal.Batch{Resume: resumeAt(100)})
	l.owe("a", batchSpan(10), secondDeletes)
	replayed := l.takeDebt("a", secondDeletes)
	l.owe("a", batchSpan(50), secondDeletes)
	if v := l.view(); v.checkpoint.Offset != 100 || v.debts[account{"a", secondDeletes}].from.Offset != 10 {
		t.Errorf("during the replay: %+v", v)
	}
	l.release(replayed)
	if v := l.view(); v.debts[account{"a", secondDeletes}].from.Offset != 50 {
		t.Errorf("after the replay: %+v", v)
	}
}

func TestAQueueIsBoundedAndMergesWhatIsDue(t *testing.T) {
	l := newLedger()
	q := newQueue(l, 3*workOverhead, workOverhead)
	piece := func(offset uint64) *work { return &work{hold: l.open("a", batchSpan(offset), firstDelete, 1)} }
	for offset := range uint64(3) {
		if !q.offer(piece(offset)) {
			t.Fatalf("no room for piece %d", offset)
		}
	}
	if queued, err := q.put(t.Context(), piece(3), time.Millisecond); queued || err != nil {
		t.Errorf("a put into a full queue returned %v, %v", queued, err)
	}
	due := func(w *work) bool { return w.from.Offset < 2 }
	if w, err := q.take(t.Context(), due); err != nil || w.items != 2 || w.from.Offset != 0 || w.mark.Offset != 2 {
		t.Errorf("took %+v, %v; want the first two pieces", w, err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if w, _ := q.take(ctx, due); w != nil {
		t.Error("took a piece that is not due")
	}
}
