package visibility

import (
	"testing"
	"time"

	"invalidator/canal"
)

func markOf(transactions uint64) canal.Mark {
	return canal.Mark{Point: canal.Point{Era: 1, Offset: 100 * transactions}, Count: transactions}
}

func TestACountOfVisibleTransactionsBecomesAPoint(t *testing.T) {
	var h history
	start := time.Now()
	for i := range uint64(3) {
		h.expect(markOf(i+1), start.Add(time.Duration(i)*time.Second))
	}
	h.record(canal.Frontier{Point: canal.Point{Era: 1}, Count: 2}, start.Add(3*time.Second))
	if !h.latest.Covers(markOf(2)) || h.latest.Covers(markOf(3)) {
		t.Errorf("the frontier is %+v; want it at the second transaction", h.latest)
	}
	if lag := h.lag(start.Add(5 * time.Second)); lag != 3*time.Second {
		t.Errorf("the lag is %v", lag)
	}
	if h.asOf(start.Add(2*time.Second)).Covers(markOf(1)) || !h.asOf(start.Add(3*time.Second)).Covers(markOf(1)) {
		t.Error("a sighting does not count from its own time")
	}
}

func TestAFrontierSaysNothingOfAnotherEra(t *testing.T) {
	old := canal.Frontier{Point: canal.Point{Era: 1, File: 9}}
	if old.Covers(canal.Mark{Point: canal.Point{Era: 2, File: 1}}) {
		t.Error("the log before a reset vouches for the log after it")
	}
}

func TestAStoppedReplicaCostsBoundedMemory(t *testing.T) {
	var h history
	start := time.Now()
	for i := range uint64(10 * maxAwaited) {
		h.expect(markOf(i+1), start.Add(time.Duration(i)))
	}
	if len(h.awaited) > maxAwaited || h.lag(start.Add(time.Hour)) != time.Hour {
		t.Errorf("%d marks are kept, and the lag is %v", len(h.awaited), h.lag(start.Add(time.Hour)))
	}
}
