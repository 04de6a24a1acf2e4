package cache

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

const keysPerUnlink = 1000

// outcome hears what became of the keys and operations of one piece of work.
type outcome struct {
	sent, existed int64
	keys          []failed[string]
}

type failed[T any] struct {
	item T
	err  error
}

// unlinks gathers UNLINK commands. go-redis takes its arguments as interfaces,
// so they point into the caller's slice of keys, which costs no allocation a key.
type unlinks struct {
	commands []command
	outcomes []*outcome
}

// add queues keys, which must stay as they are until the commands have run.
func (u *unlinks) add(ctx context.Context, l *layout, keys []string, out *outcome) {
	if len(keys) == 0 {
		return
	}
	// On a cluster, order holds each key's slot above its index.
	var order []uint64
	count := len(keys)/keysPerUnlink + 1
	if l.clustered() {
		order = make([]uint64, len(keys))
		for i, key := range keys {
			order[i] = uint64(slotOf(key))<<32 | uint64(i)
		}
		slices.Sort(order)
		count = min(len(keys), count+slotCount)
	}
	u.commands, u.outcomes = slices.Grow(u.commands, count), slices.Grow(u.outcomes, count)
	args := make([]any, 0, len(keys)+count)
	start, size := 0, 0
	for i := range keys {
		key, newSlot := &keys[i], false
		if order != nil {
			key, newSlot = &keys[uint32(order[i])], i > 0 && order[i]>>32 != order[i-1]>>32
		}
		if i == 0 {
			args = append(args, "unlink")
		} else if newSlot || len(args)-start > keysPerUnlink || size+len(*key) > hugeKey {
			u.queue(ctx, args[start:], out)
			start, size = len(args), 0
			args = append(args, "unlink")
		}
		args = append(args, key)
		size += len(*key)
	}
	u.queue(ctx, args[start:], out)
}

func (u *unlinks) queue(ctx context.Context, args []any, out *outcome) {
	u.commands = append(u.commands, command{Cmder: redis.NewIntCmd(ctx, args...), key: *args[1].(*string)})
	u.outcomes = append(u.outcomes, out)
}

// settle reads the replies. A server refuses a whole UNLINK for one of its keys,
// or for a slot that is half migrated, so such a command is sent again key by key.
func (u *unlinks) settle(ctx context.Context, s sender) {
	var singly unlinks
	for i, out := range u.outcomes {
		cmd := u.commands[i].Cmder.(*redis.IntCmd)
		keys := cmd.Args()[1:]
		switch err := cmd.Err(); {
		case err == nil:
			out.sent += int64(len(keys))
			out.existed += cmd.Val()
		case len(keys) > 1 && !blamesShard(err) && !forbidsCommand(err):
			for _, key := range keys {
				singly.queue(ctx, []any{"unlink", key}, out)
			}
		default:
			for _, key := range keys {
				out.keys = append(out.keys, failed[string]{*key.(*string), err})
			}
		}
	}
	if len(singly.commands) > 0 {
		singly.run(ctx, s)
	}
}

func (u *unlinks) run(ctx context.Context, s sender) {
	s.send(ctx, u.commands)
	u.settle(ctx, s)
}
