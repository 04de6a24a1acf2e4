package cache

import (
	"context"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/bloom"
	"invalidator/mapping"
)

func widenedFilters(sweeps []mapping.Sweep) (names []string) {
	for _, sweep := range sweeps {
		if sweep.Form == mapping.FilterAdd {
			name, _ := sweep.Key.Exact()
			names = append(names, name)
		}
	}
	return names
}

func (s sender) addToFilters(ctx context.Context, jobs []job) {
	for i := range jobs {
		for _, name := range jobs[i].unknownIn {
			// The sweep answers for this drop, but it may have to wait for a whole pass.
			_ = s.dropFilter(ctx, name)
		}
	}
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
