package deadletter

import (
	"context"
	"database/sql"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"sync"
	"time"

	"invalidator/mapping"
	"invalidator/retry"
)

// Filter selects unresolved letters. The zero value selects them all, and each field narrows that.
type Filter struct {
	IDs         []string
	Rule, Cache string
	// Error is a part of the last error, in any letter case.
	Error string
	// OlderThan and NewerThan bound the age of the change.
	OlderThan, NewerThan time.Duration
}

func (t *Table) selected(f Filter) selection {
	s := withStatus(Dead)
	if len(f.IDs) > 0 {
		s = s.and(t.withIDs(f.IDs))
	}
	if f.Rule != "" {
		s = s.and(where("rule = ?", []byte(f.Rule)))
	}
	if f.Cache != "" {
		s = s.and(where("cache = ?", []byte(f.Cache)))
	}
	if f.Error != "" {
		s = s.and(where("LOCATE(LOWER(?), LOWER(last_error)) > 0", f.Error))
	}
	if f.OlderThan > 0 {
		s = s.and(where("changed_at < ?", time.Now().UTC().Add(-f.OlderThan)))
	}
	if f.NewerThan > 0 {
		s = s.and(where("changed_at > ?", time.Now().UTC().Add(-f.NewerThan)))
	}
	return s
}

// List yields the unresolved letters a page at a time, oldest first.
func (t *Table) List(ctx context.Context, f Filter) iter.Seq2[[]Letter, error] {
	return t.load(ctx, t.selected(f), nil)
}

// Get returns a letter of any status.
func (t *Table) Get(ctx context.Context, id string) (Letter, error) {
	for letters, err := range t.load(ctx, selection{"PRIMARY", t.withIDs([]string{id})}, nil) {
		if err != nil {
			return Letter{}, err
		}
		if len(letters) > 0 {
			return letters[0], nil
		}
	}
	return Letter{}, fmt.Errorf("no dead letter has the ID %q; see invalidator deadletter list", id)
}

// Drop gives letters up without deleting their keys, and counts them.
func (t *Table) Drop(ctx context.Context, f Filter, progress func(dropped int64)) (dropped int64, err error) {
	for page, err := range t.scan(ctx, t.selected(f)) {
		if err != nil {
			return dropped, err
		}
		var n int64
		if err := t.write(ctx, func(tx *sql.Tx) (err error) {
			n, err = t.close(ctx, tx, rowIDs(page), Dropped)
			return err
		}); err != nil {
			return dropped, fmt.Errorf("drop letters: %w", err)
		}
		dropped += n
		progress(dropped)
	}
	return dropped, nil
}

// Outcome counts the letters of a replay.
type Outcome struct {
	Resolved int64 `json:"resolved"`
	Failed   int64 `json:"failed"`
	// LastError is that of one letter that failed.
	LastError string `json:"last_error,omitempty"`
}

// Replay gives each letter an attempt now. It takes no lock: a letter that the
// daemon is trying too only has its keys deleted more often.
func (t *Table) Replay(ctx context.Context, r *retry.Retrier, f Filter, progress func(Outcome)) (Outcome, error) {
	return t.replay(ctx, r, t.selected(f), func(_, failed []retry.Task) []retry.Task { return failed }, progress)
}

// replay tries the selected letters, and writes back those failures that record picks.
func (t *Table) replay(ctx context.Context, r *retry.Retrier, s selection,
	record func(tried, failed []retry.Task) []retry.Task, progress func(Outcome),
) (Outcome, error) {
	began, err := t.serverTime(ctx)
	if err != nil {
		return Outcome{}, err
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var mu sync.Mutex
	var outcome Outcome
	settle := func(tried, failed []retry.Task) {
		resolved := without(tried, failed)
		if err := t.settleLetters(ctx, began, resolved, record(tried, failed)); err != nil {
			abort(fmt.Errorf("record a replay: %w", err))
			return
		}
		mu.Lock()
		defer mu.Unlock()
		outcome.Resolved += int64(len(resolved))
		outcome.Failed += int64(len(failed))
		if len(failed) > 0 {
			outcome.LastError = failed[0].LastError
		}
		progress(outcome)
	}

	var attempts sync.WaitGroup
	for letters, err := range t.load(ctx, s, nil) {
		if err == nil {
			err = r.Start(ctx, &attempts, tasksOf(letters), settle)
		}
		if err != nil {
			abort(err)
			break
		}
	}
	attempts.Wait()
	return outcome, context.Cause(ctx)
}

// settleLetters records the attempts of a replay that began then.
func (t *Table) settleLetters(ctx context.Context, began time.Time, resolved []string, failed []retry.Task) error {
	if len(resolved)+len(failed) == 0 {
		return nil
	}
	return t.write(ctx, func(tx *sql.Tx) error {
		renewed, err := t.renewedSince(ctx, tx, append(ids(failed), resolved...), began)
		if err != nil {
			return err
		}
		if _, err := t.close(ctx, tx, slices.DeleteFunc(slices.Clone(resolved), func(id string) bool { return renewed[id] }), Resolved); err != nil {
			return err
		}
		// What is left of a renewed letter may hold keys that a tag has unlisted, so it is kept beside it.
		var kept, beside []retry.Task
		for _, task := range failed {
			if !renewed[task.ID] {
				kept = append(kept, task)
			} else if task.Unreadable == nil {
				task.ID = ""
				beside = append(beside, task)
			}
		}
		if beside, err = t.withoutTwins(ctx, tx, retry.Pack(beside)); err != nil {
			return err
		}
		return t.put(ctx, tx, append(kept, beside...))
	})
}

// changed picks the failures whose work is not what it was. To record the others
// would load the state database for as long as a fault lasts.
func changed(tried, failed []retry.Task) []retry.Task {
	before := make(map[string]mapping.Invalidation, len(tried))
	for _, task := range tried {
		before[task.ID] = task.Work
	}
	return slices.DeleteFunc(slices.Clone(failed), func(task retry.Task) bool { return reflect.DeepEqual(task.Work, before[task.ID]) })
}
