package cache

import (
	"slices"

	"invalidator/mapping"
)

// Failure is work that was not done, or may not have been.
type Failure struct {
	// Work holds only what must be done again. Its Cache is this cache's name.
	Work mapping.Invalidation
	// Err holds no key of a secret rule.
	Err error
	// Unreachable says that the cache or the shard is down, so the work is not to blame.
	Unreachable bool
}

func (c *Cache) failure(work mapping.Invalidation, err error) Failure {
	work.Cache = c.name
	return Failure{Work: work, Err: c.named(Presentable(err, work.Secret)), Unreachable: isDown(err)}
}

// blame sorts the failed parts of one invalidation by the kind of their error.
type blame []*cause

type cause struct {
	err    error
	code   string
	down   bool
	keys   []string
	ops    []mapping.Op
	sweeps []mapping.Sweep
}

func (b *blame) on(err error) *cause {
	code, down := code(err), isDown(err)
	for _, c := range *b {
		if c.code == code && c.down == down {
			return c
		}
	}
	c := &cause{err: err, code: code, down: down}
	*b = append(*b, c)
	return c
}

func (c *Cache) failures(inv mapping.Invalidation, b blame) []Failure {
	var failures []Failure
	for _, cause := range b {
		inv.Keys, inv.Ops, inv.Sweeps = mapping.KeysOf(cause.keys...), cause.ops, cause.sweeps
		failures = append(failures, c.failure(inv, cause.err))
	}
	return failures
}

func (c *Cache) failuresOf(j *job) []Failure {
	var b blame
	for _, f := range j.outcome.keys {
		cause := b.on(f.err)
		cause.keys = append(cause.keys, f.item)
	}
	for _, f := range j.failedOps {
		cause := b.on(f.err)
		cause.ops = append(cause.ops, f.item)
	}
	for _, cause := range b {
		if len(cause.keys) > 0 || slices.ContainsFunc(cause.ops, func(op mapping.Op) bool { return touchesKeys(op.Form) }) {
			cause.ops = append(cause.ops, j.messagesToRepeat()...)
		}
	}
	return c.failures(j.Invalidation, b)
}

// messagesToRepeat returns the messages that must follow the retry of a delete,
// since a listener may have reloaded the stale value from Redis. A message that
// names a key which is gone is done with.
func (j *job) messagesToRepeat() []mapping.Op {
	messages := slices.DeleteFunc(slices.Clone(j.Ops), func(op mapping.Op) bool { return op.Form != mapping.Publish })
	if len(messages) == 0 {
		return nil
	}
	settled := map[string]bool{}
	for key := range j.Keys.All() {
		settled[key] = true
	}
	for _, f := range j.outcome.keys {
		delete(settled, f.item)
	}
	owed := map[mapping.Op]bool{}
	for _, f := range j.failedOps {
		owed[f.item] = true
	}
	return slices.DeleteFunc(messages, func(op mapping.Op) bool { return settled[op.Arg] || owed[op] })
}
