package pipeline

import (
	"strconv"
	"testing"

	"invalidator/mapping"
)

func TestWaitingSweepsAreBounded(t *testing.T) {
	widest := &mapping.Sweep{Form: mapping.Unlink, Key: mapping.Literal("widest")}
	for _, test := range []struct {
		name    string
		wider   *mapping.Sweep
		waiting int
		owed    bool
	}{
		{"by the rule's widest", widest, crowdedSweeps + 1, false},
		{"by a debt", nil, maxSweeps, true},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := &lane{term: &term{ledger: newLedger()}, name: "a"}
			s := newSweeps(l)
			for i := range uint64(2 * maxSweeps) {
				sweep := mapping.Sweep{Form: mapping.Unlink, Key: mapping.Literal(strconv.FormatUint(i, 10)), Wider: test.wider}
				s.add(batchSpan(i), []mapping.Invalidation{{Sweeps: []mapping.Sweep{sweep, sweep}}})
			}
			v := l.ledger.view()
			if _, owed := v.debts[account{"a", firstDeletes}]; v.items[sweeping] != test.waiting || owed != test.owed || v.holds > 2 {
				t.Errorf("%d sweeps wait under %d holds, with a debt: %v", v.items[sweeping], v.holds, owed)
			}
		})
	}
}
