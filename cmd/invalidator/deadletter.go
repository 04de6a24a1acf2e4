package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"invalidator/deadletter"
	"invalidator/internal/state"
	"invalidator/retry"
)

type deadletterCommand struct {
	List   deadletterList   `cmd:"" help:"List the unresolved dead letters, oldest first."`
	Show   deadletterShow   `cmd:"" help:"Show one dead letter with all its keys."`
	Replay deadletterReplay `cmd:"" help:"Delete the keys of dead letters now."`
	Drop   deadletterDrop   `cmd:"" help:"Give dead letters up. Their keys stay in the cache."`
}

// letterFilter has no environment variables, so that none can widen or narrow a command unseen.
type letterFilter struct {
	Rule      string        `env:"-" help:"Only the letters of this rule."`
	Cache     string        `env:"-" help:"Only the letters for this cache."`
	Error     string        `env:"-" placeholder:"TEXT" help:"Only those whose last error holds this text."`
	OlderThan time.Duration `env:"-" placeholder:"DURATION" help:"Only those whose change is older than this, such as 24h."`
	NewerThan time.Duration `env:"-" placeholder:"DURATION" help:"Only those whose change is newer than this."`
}

func (f letterFilter) filter(ids ...string) (deadletter.Filter, error) {
	if f.OlderThan < 0 || f.NewerThan < 0 {
		return deadletter.Filter{}, errors.New("--older-than and --newer-than cannot be negative")
	}
	return deadletter.Filter{IDs: ids, Rule: f.Rule, Cache: f.Cache, Error: f.Error, OlderThan: f.OlderThan, NewerThan: f.NewerThan}, nil
}

// letterChoice is the letters that a command changes. It is never all of them by default.
type letterChoice struct {
	IDs []string `arg:"" name:"id" optional:"" help:"IDs from deadletter list."`
	All bool     `env:"-" help:"Every unresolved letter."`
	letterFilter
}

// withChosen refuses an ID that the table has never heard of, and passes over one that is closed.
func (c letterChoice) withChosen(ctx context.Context, o *options, use func(*deadletter.Table, deadletter.Filter) error) error {
	if !c.All && len(c.IDs) == 0 && c.letterFilter == (letterFilter{}) {
		return errors.New("give IDs, a filter such as --rule, or --all")
	}
	if c.All && len(c.IDs) > 0 {
		return errors.New("give IDs or --all, not both")
	}
	filter, err := c.filter(c.IDs...)
	if err != nil {
		return err
	}
	return o.withLetters(ctx, func(table *deadletter.Table) error {
		for _, id := range c.IDs {
			letter, err := table.Get(ctx, id)
			if err != nil {
				return err
			}
			if letter.Status != deadletter.Dead {
				fmt.Fprintf(os.Stderr, "%s is %s, so it is left as it is\n", letter.ID, letter.Status)
			}
		}
		return use(table, filter)
	})
}

func (o *options) withLetters(ctx context.Context, use func(*deadletter.Table) error) error {
	server, err := o.openState()
	if err != nil {
		return err
	}
	defer server.Close()
	if err := server.Connect(ctx); err != nil {
		return err
	}
	return server.NeedsGrant(use(deadletter.NewTable(server.DB, o.Name, o.log)), state.Grant)
}

type deadletterReplay struct {
	letterChoice
	jsonFlag
}

func (c *deadletterReplay) Run(ctx context.Context, o *options) error {
	return c.withChosen(ctx, o, func(table *deadletter.Table, filter deadletter.Filter) error {
		caches, err := o.openCaches()
		if err != nil {
			return err
		}
		defer caches.Close()
		summary := func(n deadletter.Outcome) string {
			return fmt.Sprintf("%d resolved, %d still failing", n.Resolved, n.Failed)
		}
		var progress progressLine
		outcome, err := table.Replay(ctx, retry.NewRetrier(caches, o.retryPolicy(), o.log), filter,
			func(n deadletter.Outcome) { progress.show(summary(n)) })
		progress.clear()
		if err != nil {
			return fmt.Errorf("replay stopped with %s: %w", summary(outcome), err)
		}
		if c.JSON {
			err = printJSON(os.Stdout, outcome)
		} else {
			_, err = fmt.Println(summary(outcome))
		}
		if outcome.Failed > 0 {
			return fmt.Errorf("some letters still fail, one of them with: %s", printable(outcome.LastError))
		}
		return err
	})
}

type deadletterDrop struct {
	letterChoice
	jsonFlag
}

func (c *deadletterDrop) Run(ctx context.Context, o *options) error {
	return c.withChosen(ctx, o, func(table *deadletter.Table, filter deadletter.Filter) error {
		var progress progressLine
		dropped, err := table.Drop(ctx, filter, func(n int64) { progress.show(fmt.Sprintf("%d dropped", n)) })
		progress.clear()
		if err != nil {
			return fmt.Errorf("drop stopped with %d dropped: %w", dropped, err)
		}
		if c.JSON {
			return printJSON(os.Stdout, map[string]int64{"dropped": dropped})
		}
		_, err = fmt.Printf("%d dropped\n", dropped)
		return err
	})
}
