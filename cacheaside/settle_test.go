package cacheaside

import (
	"context"
	"strconv"
	"testing"
)

// Otherwise one stuck key would send the rest of its batch to the source.
func TestWaitThatRunsOutKeepsWhatHasLanded(t *testing.T) {
	const landed = 100
	pending, found := flights{"stuck": newFlight(nil)}, outcomes{}
	for i := range landed {
		f := newFlight(nil)
		f.land(outcome{state: cached})
		pending[strconv.Itoa(i)] = f
	}
	over, cancel := context.WithCancel(t.Context())
	cancel()
	if err := New(nil, Options{}).await(over, pending, found); err == nil || len(found) != landed {
		t.Errorf("await kept %d of %d outcomes, %v", len(found), landed, err)
	}
}
