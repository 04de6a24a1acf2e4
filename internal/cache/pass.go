package cache

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"invalidator/mapping"
)

var errWildcardName = errors.New("a filter's name or a member prefix cannot hold a wildcard")

// match is a key that a target applies to.
type match struct {
	*target
	key string
}

// carryOut runs a plan and leaves each target with its error.
func (c *Cache) carryOut(ctx context.Context, p *plan) {
	l, err := c.currentLayout(ctx)
	s := sender{c, l, sweepLane}
	var known []match
	var scanned, messages []*target
	var patterns []mapping.Pattern
	for _, t := range p.targets {
		t.indexFields()
		switch key, exact := t.key.Exact(); {
		case err != nil:
			t.err = err
		case !isExact(t.arg) || (!exact && t.form == mapping.FilterAdd):
			t.err = errWildcardName
		case t.form == mapping.FilterAdd:
			t.err = s.dropFilter(ctx, key)
		case t.form == mapping.Publish:
			messages = append(messages, t)
		case exact:
			known = append(known, match{t, key})
		default:
			scanned, patterns = append(scanned, t), append(patterns, t.key)
		}
	}
	for some := range slices.Chunk(known, keysPerStep) {
		s.act(ctx, p, some)
	}
	if len(scanned) > 0 {
		index := mapping.NewPatternIndex(patterns)
		err := c.scanAll(ctx, index.Glob(), func(s sender, keys []string) {
			matches := make([]match, 0, len(keys))
			for _, key := range keys {
				for i := range index.Matches(key) {
					matches = append(matches, match{scanned[i], key})
				}
			}
			s.act(ctx, p, matches)
		})
		for _, t := range scanned {
			p.note(t, err)
		}
		s.layout = c.layout.Load()
	}
	if len(messages) > 0 {
		s.act(ctx, p, s.channelsOf(ctx, p, messages))
	}
}

// channelsOf takes a channel with a wildcard to mean each match that has a subscriber.
func (s sender) channelsOf(ctx context.Context, p *plan, messages []*target) []match {
	var matches []match
	for _, t := range messages {
		if channel, exact := t.key.Exact(); exact {
			matches = append(matches, match{t, channel})
			continue
		}
		var lists []command
		for _, n := range s.layout.masters {
			lists = append(lists, command{Cmder: redis.NewStringSliceCmd(ctx, "pubsub", "channels", t.key.Glob()), node: n})
		}
		s.send(ctx, lists)
		for _, list := range lists {
			p.note(t, list.Err())
			for _, channel := range list.Cmder.(*redis.StringSliceCmd).Val() {
				if t.key.Match(channel) {
					matches = append(matches, match{t, channel})
				}
			}
		}
	}
	return matches
}

// act does to each key what its target asks.
func (s sender) act(ctx context.Context, p *plan, matches []match) {
	var keys []string
	var commands []command
	var owners []*target
	var tagged, hashes []match
	for _, m := range matches {
		arg, _ := m.arg.Exact()
		switch {
		case m.form == mapping.Unlink:
			keys = append(keys, m.key)
		case m.form == mapping.Tag:
			tagged = append(tagged, m)
		case m.fieldIndex != nil:
			hashes = append(hashes, m)
		case m.form == mapping.Field:
			for _, field := range m.fields {
				arg, _ = field.Exact()
				commands, owners = append(commands, s.commandFor(ctx, mapping.Op{Form: m.form, Key: m.key, Arg: arg})), append(owners, m.target)
			}
		default:
			commands, owners = append(commands, s.commandFor(ctx, mapping.Op{Form: m.form, Key: m.key, Arg: arg})), append(owners, m.target)
		}
	}

	var u unlinks
	var out outcome
	u.add(ctx, s.layout, slices.Compact(keys), &out)
	u.run(ctx, s)
	for _, f := range out.keys {
		for _, m := range matches {
			if m.form == mapping.Unlink && m.key == f.item {
				p.note(m.target, f.err)
			}
		}
	}
	swept := out.existed + s.sendFor(ctx, p, commands, owners) + s.sweepTags(ctx, p, tagged) + s.sweepFields(ctx, p, hashes)
	s.cache.metrics.swept.WithLabelValues(s.cache.name).Add(float64(swept))
}

// sendFor sends each owner's command, and counts the fields and counters changed.
func (s sender) sendFor(ctx context.Context, p *plan, commands []command, owners []*target) (swept int64) {
	s.send(ctx, commands)
	for i, t := range owners {
		switch n, err := commands[i].Cmder.(*redis.IntCmd).Result(); {
		case err != nil:
			p.note(t, err)
		case t.form == mapping.Field:
			swept += n
		case t.form == mapping.Incr:
			swept++
		}
	}
	return swept
}

func (s sender) sweepTags(ctx context.Context, p *plan, matches []match) (swept int64) {
	tags := make([]*tag, len(matches))
	for i, m := range matches {
		prefix, _ := m.arg.Exact()
		tags[i] = &tag{walk: walk{key: m.key}, prefix: prefix, final: m.final, out: &outcome{}}
	}
	s.clearTags(ctx, tags)
	for i, m := range matches {
		p.note(m.target, tags[i].failure())
		swept += tags[i].out.existed
		p.mu.Lock()
		m.unlisted = append(m.unlisted, tags[i].out.keys...)
		p.mu.Unlock()
	}
	return swept
}

func (s sender) sweepFields(ctx context.Context, p *plan, matches []match) (swept int64) {
	walks := make([]*walk, len(matches))
	for i, m := range matches {
		walks[i] = &walk{key: m.key, verb: "hscan"}
	}
	s.walkAll(ctx, walks, func(paged []int) {
		var commands []command
		var owners []*target
		for _, at := range paged {
			w, t := walks[at], matches[at].target
			if fields := slices.DeleteFunc(w.page, func(field string) bool { return !matchesAny(t.fieldIndex, field) }); len(fields) > 0 {
				commands, owners = append(commands, w.removal(ctx, fields)), append(owners, t)
			}
		}
		swept += s.sendFor(ctx, p, commands, owners)
	})
	for i, m := range matches {
		p.note(m.target, walks[i].err)
	}
	return swept
}

func matchesAny(index *mapping.PatternIndex, key string) bool {
	for range index.Matches(key) {
		return true
	}
	return false
}
