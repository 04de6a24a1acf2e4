package cacheaside

import "context"

// flight is work on one key whose outcome several reads can wait for.
type flight struct {
	done    chan struct{}
	outcome outcome
	ticket  *ticket // nil unless the work is a load that may have to queue
}

// flights holds a flight for each of several keys.
type flights map[string]*flight

func newFlight(t *ticket) *flight {
	return &flight{done: make(chan struct{}), ticket: t}
}

func (f *flight) land(o outcome) {
	f.outcome = o
	close(f.done)
}

// await copies the outcome of each flight into found as it lands. If the wait is
// cut short, it still copies those that have landed.
func (c *Cache) await(ctx context.Context, pending flights, found outcomes) error {
	for key, f := range pending {
		select {
		case <-f.done:
		case <-ctx.Done():
		case <-c.tasks.life.Done():
		}
		select {
		case <-f.done:
			found[key] = f.outcome.clone()
		default:
		}
	}
	return c.admit(ctx)
}
