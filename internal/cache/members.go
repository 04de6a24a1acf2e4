package cache

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	// membersPerStep is the COUNT of a scan within one key.
	membersPerStep = 256
	// walksAtOnce bounds the members in memory.
	walksAtOnce = 64
)

// walk is a scan of the members of one set, sorted set or hash.
type walk struct {
	key  string
	verb string
	err  error

	cursor   uint64
	servedBy server
	// page holds the members that the last step found.
	page []string
}

// walkAll scans keys side by side, and calls visit after each step with the
// indexes of the walks that have a page. A walk ends at its first error.
func (s sender) walkAll(ctx context.Context, walks []*walk, visit func(paged []int)) {
	var active []int
	for next := 0; next < len(walks) || len(active) > 0; {
		for ; next < len(walks) && len(active) < walksAtOnce; next++ {
			active = append(active, next)
		}
		commands := make([]command, len(active))
		for i, at := range active {
			w := walks[at]
			commands[i] = command{Cmder: redis.NewScanCmd(ctx, nil, w.verb, w.key, w.cursor, "count", membersPerStep), key: w.key}
		}
		s.send(ctx, commands)
		var paged, unfinished []int
		for i, at := range active {
			if walks[at].advance(commands[i]) {
				unfinished = append(unfinished, at)
			}
			if len(walks[at].page) > 0 {
				paged = append(paged, at)
			}
		}
		visit(paged)
		for _, at := range paged {
			walks[at].page = nil
		}
		active = slices.DeleteFunc(unfinished, func(at int) bool { return walks[at].err != nil })
	}
}

// advance takes a step's reply and reports whether another step is needed.
func (w *walk) advance(step command) bool {
	page, cursor, err := step.Cmder.(*redis.ScanCmd).Result()
	if err != nil {
		w.err = err
		return false
	}
	if w.verb != "sscan" { // every other element is a score or a value
		for i := range len(page) / 2 {
			page[i] = page[2*i]
		}
		page = page[:len(page)/2]
	}
	// A cursor means nothing to another process, so the walk starts over there.
	moved := w.cursor != 0 && w.servedBy != step.servedBy
	w.page, w.cursor, w.servedBy = page, cursor, step.servedBy
	if moved {
		w.cursor = 0
	}
	return moved || cursor != 0
}

// removal returns the command that takes members out of the walk's key.
func (w *walk) removal(ctx context.Context, members []string) command {
	args := make([]any, 0, 2+len(members))
	args = append(args, removalVerbs[w.verb], w.key)
	for i := range members {
		args = append(args, &members[i])
	}
	return command{Cmder: redis.NewIntCmd(ctx, args...), key: w.key}
}

var removalVerbs = map[string]string{"sscan": "srem", "zscan": "zrem", "hscan": "hdel"}

// tag is a set or sorted set that lists keys.
type tag struct {
	walk
	prefix string
	final  bool
	// refused is the first error of a member, which stays listed.
	refused error
	// out counts the members' keys. Its failed keys are no longer listed, so
	// that a retry of the tag alone would miss them.
	out *outcome
}

func (t *tag) failure() error { return cmp.Or(t.err, t.refused) }

// clearTags deletes the keys that tags list. A final delete then unlists those
// and deletes them again, because of this order:
//
//	daemon: deletes the key
//	reader: stores the key, and lists it where it is still listed
//	daemon: unlists the key, which no later change would find
func (s sender) clearTags(ctx context.Context, tags []*tag) {
	types := make([]command, len(tags))
	for i, t := range tags {
		types[i] = command{Cmder: redis.NewStatusCmd(ctx, "type", t.key), key: t.key}
	}
	s.send(ctx, types)
	var present []*tag
	var walks []*walk
	for i, t := range tags {
		switch kind, err := types[i].Cmder.(*redis.StatusCmd).Result(); {
		case err != nil:
			t.err = err
		case kind == "set", kind == "zset":
			t.verb = kind[:1] + "scan"
			present, walks = append(present, t), append(walks, &t.walk)
		case kind != "none":
			t.err = replyError("WRONGTYPE a tag must be a set or a sorted set, and this is a " + kind)
		}
	}
	s.walkAll(ctx, walks, func(paged []int) {
		pages := make([]*tag, len(paged))
		for i, at := range paged {
			pages[i] = present[at]
		}
		s.clearPages(ctx, pages)
	})
}

func (s sender) clearPages(ctx context.Context, tags []*tag) {
	var first, second unlinks
	outcomes := make([]outcome, len(tags))
	for i, t := range tags {
		t.page = slices.DeleteFunc(t.page, func(member string) bool { return strings.HasPrefix(t.prefix+member, ownPrefix) })
		first.add(ctx, s.layout, t.keys(), &outcomes[i])
	}
	first.run(ctx, s)

	ctx = context.WithoutCancel(ctx) // what is unlisted must be deleted
	var removals []command
	var unlisted []*tag
	for i, t := range tags {
		t.out.sent += outcomes[i].sent
		t.out.existed += outcomes[i].existed
		for _, f := range outcomes[i].keys {
			t.refused = cmp.Or(t.refused, f.err)
			t.page = slices.DeleteFunc(t.page, func(member string) bool { return member == f.item[len(t.prefix):] })
		}
		if t.final && len(t.page) > 0 {
			removals, unlisted = append(removals, t.removal(ctx, t.page)), append(unlisted, t)
			second.add(ctx, s.layout, t.keys(), t.out)
		}
	}
	s.send(ctx, removals)
	for i, t := range unlisted {
		t.refused = cmp.Or(t.refused, removals[i].Err())
	}
	second.run(ctx, s)
}

func (t *tag) keys() []string {
	keys := make([]string, len(t.page))
	for i, member := range t.page {
		keys[i] = t.prefix + member
	}
	return keys
}
