package cache

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"invalidator/mapping"
)

// Do is Apply and then Sweep.
func (c *Cache) Do(ctx context.Context, invs []mapping.Invalidation) []Failure {
	return append(c.Apply(ctx, invs), c.Sweep(ctx, invs)...)
}

// Apply runs the Keys and Ops that are meant for this cache, and returns what
// failed. Filters come first and messages last. Work for a shard that is known
// to be down fails at once, and holds up no other.
func (c *Cache) Apply(ctx context.Context, invs []mapping.Invalidation) []Failure {
	jobs := make([]job, 0, len(invs))
	for _, inv := range invs {
		if c.wants(inv) {
			j := job{Invalidation: inv, unknownIn: widenedFilters(inv.Sweeps)}
			if j.Sweeps = nil; j.Len()+len(j.unknownIn) > 0 {
				jobs = append(jobs, j)
			}
		}
	}
	if len(jobs) == 0 {
		return nil
	}
	var failures []Failure
	l, err := c.currentLayout(ctx)
	if err == nil && c.Health().Down {
		c.probe()
		err = l.masters[0].down()
	}
	if err != nil {
		for _, j := range jobs {
			if j.Len() > 0 {
				failures = append(failures, c.failure(j.Invalidation, err))
			}
		}
		return failures
	}

	s := sender{c, l, exactLane}
	s.addToFilters(ctx, jobs)
	s.delete(ctx, jobs)
	s.publish(ctx, jobs)
	for i := range jobs {
		c.metrics.count(c.name, jobs[i].Rule, &jobs[i].outcome)
		failures = append(failures, c.failuresOf(&jobs[i])...)
	}
	return failures
}

func (c *Cache) wants(inv mapping.Invalidation) bool {
	return inv.Len() > 0 && (inv.Cache == "" || inv.Cache == c.name)
}

// job is an invalidation under way.
type job struct {
	mapping.Invalidation
	// unknownIn names the filters that may lack a value.
	unknownIn []string
	outcome   outcome
	failedOps []failed[mapping.Op]
}

func (j *job) note(op mapping.Op, err error) {
	if err != nil {
		j.failedOps = append(j.failedOps, failed[mapping.Op]{op, err})
	}
}

type jobOp struct {
	*job
	op mapping.Op
}

func opsOf(jobs []job, forms ...mapping.Form) []jobOp {
	var ops []jobOp
	for i := range jobs {
		for _, op := range jobs[i].Ops {
			if slices.Contains(forms, op.Form) {
				ops = append(ops, jobOp{&jobs[i], op})
			}
		}
	}
	return ops
}

// delete sends keys, fields and counters in one round trip, and then clears tags.
func (s sender) delete(ctx context.Context, jobs []job) {
	var u unlinks
	for i := range jobs {
		j := &jobs[i]
		keys := make([]string, j.Keys.Len())
		for k := range keys {
			keys[k] = j.Keys.At(k)
		}
		u.add(ctx, s.layout, keys, &j.outcome)
	}
	simple := opsOf(jobs, mapping.Field, mapping.Incr)
	for _, o := range simple {
		u.commands = append(u.commands, s.commandFor(ctx, o.op))
	}
	u.run(ctx, s)
	for i, o := range simple {
		removed, err := u.commands[len(u.outcomes)+i].Cmder.(*redis.IntCmd).Result()
		if o.note(o.op, err); err == nil && o.op.Form == mapping.Field {
			o.outcome.sent++
			o.outcome.existed += removed
		}
	}

	tagOps := opsOf(jobs, mapping.Tag)
	tags := make([]*tag, len(tagOps))
	for i, o := range tagOps {
		tags[i] = &tag{walk: walk{key: o.op.Key}, prefix: o.op.Arg, final: o.Final, out: &o.outcome}
	}
	s.clearTags(ctx, tags)
	for i, o := range tagOps {
		o.note(o.op, tags[i].failure())
	}
}

// commandFor takes a Field, Incr or Publish. INCR itself refuses what is no integer.
func (s sender) commandFor(ctx context.Context, op mapping.Op) command {
	switch op.Form {
	case mapping.Field:
		return command{Cmder: redis.NewIntCmd(ctx, "hdel", op.Key, op.Arg), key: op.Key}
	case mapping.Incr:
		return command{Cmder: redis.NewIntCmd(ctx, "incr", op.Key), key: op.Key}
	default: // a cluster passes a message on to every node
		return command{Cmder: redis.NewIntCmd(ctx, "publish", op.Key, op.Arg), node: s.layout.anyMaster()}
	}
}

func (s sender) publish(ctx context.Context, jobs []job) {
	ops := opsOf(jobs, mapping.Publish)
	commands := make([]command, len(ops))
	for i, o := range ops {
		commands[i] = s.commandFor(ctx, o.op)
	}
	s.send(ctx, commands)
	for i, o := range ops {
		o.note(o.op, commands[i].Err())
	}
}
