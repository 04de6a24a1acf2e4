package cache

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	// maxHops bounds the redirects that one command follows.
	maxHops = 5
	// hugeKey is half the least that a server can be set to accept. It hangs up
	// on more than it accepts, so such a key shares no round trip with others.
	hugeKey = 512 << 10
)

// command is one Redis command, and afterwards its reply.
type command struct {
	redis.Cmder
	// key chooses the shard.
	key string
	// node, if set, is used instead; asking says that an ASK redirect set it.
	node   *node
	asking bool
	// servedBy is the same for two commands only if one process answered both.
	servedBy server
}

type server struct {
	client *client
	dials  uint64
}

// sender sends commands to a cache's shards on one lane.
type sender struct {
	cache  *Cache
	layout *layout
	lane   lane
}

// send runs the commands, one pipeline a shard and all shards at once, and
// leaves each with its reply or error.
func (s sender) send(ctx context.Context, commands []command) {
	if len(commands) == 0 {
		return
	}
	type share struct {
		node     *node
		commands []*command
	}
	var shares []share
	for i := range commands {
		cmd := &commands[i]
		if cmd.node == nil {
			cmd.node = s.layout.masterOf(cmd.key)
		}
		at := slices.IndexFunc(shares, func(sh share) bool { return sh.node == cmd.node })
		if at < 0 {
			at = len(shares)
			shares = append(shares, share{cmd.node, make([]*command, 0, len(commands)/len(s.layout.masters)+1)})
		}
		shares[at].commands = append(shares[at].commands, cmd)
	}
	inParallel(shares, func(sh share) struct{} {
		s.sendTo(ctx, sh.node, sh.commands, maxHops)
		return struct{}{}
	})
}

func (s sender) sendTo(ctx context.Context, n *node, commands []*command, hops int) {
	for rest := commands; len(rest) > 0; {
		end := slices.IndexFunc(rest, func(cmd *command) bool { return len(cmd.key) > hugeKey })
		if end < 0 {
			end = len(rest)
		}
		trip := rest[:max(end, 1)]
		rest = rest[len(trip):]
		if err := n.try(ctx, s.lane, func(cl *client) error { return roundTrip(ctx, cl, trip) }); err != nil {
			for _, cmd := range trip {
				cmd.SetErr(err)
			}
		}
	}
	if hops > 0 {
		s.followRedirects(ctx, n, commands, hops-1)
	}
}

func (s sender) followRedirects(ctx context.Context, from *node, commands []*command, hops int) {
	var redirected map[*node][]*command
	for _, cmd := range commands {
		if cmd.Err() == nil || !isRedirect(cmd.Err()) {
			continue
		}
		text := reply(cmd.Err()) // MOVED slot host:port
		to := s.cache.node(resolve(bracketed(text[strings.LastIndexByte(text, ' ')+1:]), from.addr))
		cmd.asking = code(cmd.Err()) == "ASK"
		if redirected == nil {
			redirected = map[*node][]*command{}
			s.cache.rediscover()
		}
		redirected[to] = append(redirected[to], cmd)
	}
	for to, commands := range redirected {
		s.sendTo(ctx, to, commands, hops)
	}
}

// roundTrip returns an error only if the shard, and not some command, is at fault.
func roundTrip(ctx context.Context, cl *client, commands []*command) error {
	var err error
	if only := commands[0]; len(commands) == 1 && !only.asking {
		only.SetErr(nil)
		err = cl.Process(ctx, only.Cmder)
	} else {
		queue := make([]redis.Cmder, 0, len(commands))
		for _, cmd := range commands {
			if cmd.asking {
				queue = append(queue, redis.NewStatusCmd(ctx, "asking"))
			}
			cmd.SetErr(nil)
			queue = append(queue, cmd.Cmder)
		}
		pipe := cl.Pipeline()
		_ = pipe.BatchProcess(ctx, queue...) // it only queues
		_, err = pipe.Exec(ctx)
	}
	by := server{cl, cl.dials.Load()}
	for _, cmd := range commands {
		cmd.servedBy = by
	}
	if err == nil || blamesShard(err) {
		return err
	}
	var first error
	for _, cmd := range commands {
		if blamesShard(cmd.Err()) {
			return cmd.Err()
		}
		first = cmp.Or(first, cmd.Err())
	}
	if first == nil { // the handshake failed, and nothing was sent
		return err
	}
	return nil
}
