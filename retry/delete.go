package retry

import (
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"invalidator/internal/cache"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

// deleteTwice returns the tasks that failed, cut down to the part of each that
// missed either delete. All of them share the round trips and the wait.
func deleteTwice(ctx context.Context, c *cache.Cache, tasks []Task, delay time.Duration) (failed []Task) {
	if len(tasks) == 0 {
		return nil
	}
	first := make([]mapping.Invalidation, len(tasks))
	for i, task := range tasks {
		first[i] = task.Work
	}
	missed := misses{}
	missed.add(c.Do(ctx, first))

	var second []mapping.Invalidation
	for _, task := range tasks {
		if left, _ := missed.within(task.Work); left.Len() < task.Work.Len() {
			task.Work.Final = true
			second = append(second, task.Work)
		}
	}
	if len(second) > 0 && wait.For(ctx, delay) {
		missed.add(c.Do(ctx, second))
	}

	strays := missed.outside(first)
	for _, task := range tasks {
		if keys := strays[task.Work.Rule]; keys != nil {
			task.Work.Keys = mapping.KeysOf(slices.AppendSeq(keys, task.Work.Keys.All())...)
			delete(strays, task.Work.Rule)
		}
		if left, err := missed.within(task.Work); err != nil {
			task.Work, task.LastError = left, errorText(err.Error())
			failed = append(failed, task)
		}
	}
	return failed
}

// misses holds the error for each key, operation and sweep that failed.
type misses map[item]error

type item struct {
	rule    string
	op      mapping.Op
	isSweep bool
}

func keyItem(rule, key string) item {
	return item{rule: rule, op: mapping.Op{Form: mapping.Unlink, Key: key}}
}

// A cache may widen sweeps before it runs them, so those of a rule fail as one.
func sweepItem(rule string) item { return item{rule: rule, isSweep: true} }

func (m misses) add(failures []cache.Failure) {
	for _, failure := range failures {
		for it := range items(failure.Work) {
			m[it] = failure.Err
		}
	}
}

func items(work mapping.Invalidation) iter.Seq[item] {
	return func(yield func(item) bool) {
		for key := range work.Keys.All() {
			if !yield(keyItem(work.Rule, key)) {
				return
			}
		}
		for _, op := range work.Ops {
			if !yield(item{rule: work.Rule, op: op}) {
				return
			}
		}
		if len(work.Sweeps) > 0 {
			yield(sweepItem(work.Rule))
		}
	}
}

// outside returns, by rule, the failed keys that none of the work names. They
// are members that a tag has unlisted, so a retry of the tag would not find them.
func (m misses) outside(work []mapping.Invalidation) map[string][]string {
	if len(m) == 0 {
		return nil
	}
	rest := maps.Clone(m)
	for _, w := range work {
		for it := range items(w) {
			delete(rest, it)
		}
	}
	keys := map[string][]string{}
	for it := range rest {
		keys[it.rule] = append(keys[it.rule], it.op.Key)
	}
	for _, list := range keys {
		slices.Sort(list)
	}
	return keys
}

// within returns the part of the work that failed, and one of its errors.
func (m misses) within(work mapping.Invalidation) (left mapping.Invalidation, cause error) {
	left = mapping.Invalidation{Rule: work.Rule, Cache: work.Cache, Secret: work.Secret}
	if len(m) == 0 {
		return left, nil
	}
	var keys []string
	for it := range items(work) {
		err, missed := m[it]
		switch {
		case !missed:
			continue
		case it.isSweep:
			left.Sweeps = work.Sweeps
		case it.op.Form == mapping.Unlink:
			keys = append(keys, it.op.Key)
		default:
			left.Ops = append(left.Ops, it.op)
		}
		cause = err
	}
	left.Keys = mapping.KeysOf(keys...)
	return left, cause
}
