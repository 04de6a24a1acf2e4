package cacheaside

import (
	"context"
	"maps"
	"time"
)

// flight is work on one key whose outcome several reads can wait for.
type flight struct {
	done    chan struct{}
	outcome outcome
}

// flights holds a flight for each of several keys.
type flights map[string]*flight

func newFlight() *flight {
	return &flight{done: make(chan struct{})}
}

func (f *flight) land(o outcome) {
	f.outcome = o
	close(f.done)
}

// maxRounds is how often a read goes back for another reader's result before it
// loads for itself. Only a key that is deleted faster than it loads, or whose
// loads keep failing, takes that many.
const maxRounds = 6

// settle works on found until every key has an answer. The work itself runs in
// the background, so that a caller who leaves takes nothing from the others.
func (c *Cache) settle(ctx context.Context, found outcomes, load BatchLoader) error {
	patience := time.Now().Add(c.opts.MaxWait)
	for round := 0; ; round++ {
		var toFill, toBypass []string
		toFollow := outcomes{}
		patient := round < maxRounds && time.Now().Before(patience)
		for key, o := range found {
			switch {
			case o.settled():
			case o.state == absent:
				toFill = append(toFill, key)
			case o.state == leased && patient:
				toFollow[key] = o
			default:
				toBypass = append(toBypass, key)
			}
		}
		if len(toFill)+len(toFollow)+len(toBypass) == 0 {
			return nil
		}
		if err := c.admit(ctx); err != nil {
			return err
		}
		own, followed := c.fill(ctx, toFill, load), c.follow(ctx, toFollow)
		maps.Copy(own, c.bypass(ctx, toBypass, load))

		// Keys whose loads outlast this wait stay leased, for the next round.
		waiting, cancel := context.WithDeadline(ctx, patience)
		_ = c.await(waiting, followed, found)
		cancel()
		if err := c.await(ctx, own, found); err != nil {
			return err
		}
	}
}

// await copies the outcome of each flight into found as it lands.
func (c *Cache) await(ctx context.Context, pending flights, found outcomes) error {
	for key, f := range pending {
		o, err := c.wait(ctx, f)
		if err != nil {
			return err
		}
		found[key] = o.clone()
	}
	return c.admit(ctx)
}

func (c *Cache) wait(ctx context.Context, f *flight) (outcome, error) {
	select {
	case <-f.done:
		return f.outcome, nil
	case <-ctx.Done():
		return outcome{}, ctx.Err()
	case <-c.tasks.life.Done():
		return outcome{}, ErrClosed
	}
}

// failure is the outcome of a load that returned err. A loader may have used
// its caller's context or transaction, so once that caller has left, the other
// readers go back to the state retry and try their own.
func failure(caller context.Context, err error, retry state) outcome {
	if caller.Err() != nil {
		return outcome{state: retry, err: err}
	}
	return outcome{state: failed, err: err}
}
