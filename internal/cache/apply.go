package cache

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/bloom"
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
		if inv.Sweeps = nil; c.wants(inv) {
			jobs = append(jobs, job{Invalidation: inv})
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
			failures = append(failures, c.failure(j.Invalidation, err))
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

func (s sender) addToFilters(ctx context.Context, jobs []job) {
	ops := opsOf(jobs, mapping.FilterAdd)
	if len(ops) == 0 {
		return
	}
	values := map[string][]string{}
	for _, o := range ops {
		values[o.op.Key] = append(values[o.op.Key], o.op.Arg)
	}
	errs := map[string]error{}
	for name := range values {
		errs[name] = s.onShard(ctx, bloom.Key(name), func(cl redis.Cmdable) error {
			return bloom.Filter{Name: name}.Add(ctx, cl, values[name])
		})
		if errs[name] != nil {
			// Until the retry the filter would refuse rows that exist. If it
			// cannot be dropped either, it lapses.
			_ = s.dropFilter(ctx, name)
		}
	}
	for _, o := range ops {
		o.note(o.op, errs[o.op.Key])
	}
}

func (s sender) dropFilter(ctx context.Context, name string) error {
	return s.onShard(ctx, bloom.Key(name), func(cl redis.Cmdable) error { return bloom.Filter{Name: name}.Drop(ctx, cl) })
}

// onShard lends use a client for key's shard, or for the cluster if the key is moving.
func (s sender) onShard(ctx context.Context, key string, use func(redis.Cmdable) error) error {
	err := s.layout.masterOf(key).try(ctx, s.lane, func(cl *client) error { return use(cl) })
	if !isRedirect(err) {
		return err
	}
	cluster, err := s.cache.Client(ctx)
	if err != nil {
		return err
	}
	return use(cluster)
}
