package cacheaside

import (
	"context"
	"errors"
	"maps"
	"time"
)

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
		if err := c.awaitRound(ctx, own, followed, patience, found); err != nil {
			return err
		}
	}
}

// awaitRound waits for a read's own flights, and up to patience for those that it
// follows. Keys whose loads outlast that stay leased, for the next round.
func (c *Cache) awaitRound(ctx context.Context, own, followed flights, patience time.Time, found outcomes) error {
	defer c.attend(ctx, own)()
	defer c.attend(ctx, followed)()
	waiting, cancel := context.WithDeadline(ctx, patience)
	defer cancel()
	_ = c.await(waiting, followed, found)
	return c.await(ctx, own, found)
}

// failure is the outcome of a load that returned err. A loader may have used
// its caller's context or transaction, so once that caller has left, the other
// readers go back to the state retry and try their own.
func failure(caller context.Context, err error, retry state) outcome {
	if caller.Err() != nil || errors.Is(err, errAbandoned) {
		return outcome{state: retry, err: err}
	}
	return outcome{state: failed, err: err}
}
