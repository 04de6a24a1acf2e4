// Package visibility tells when a commit has been readable everywhere for the
// delay. It asks the servers, since neither a timer nor a timestamp can know.
package visibility

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/canal"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
)

const (
	busyInterval = 100 * time.Millisecond
	idleInterval = 2 * time.Second
	probeTimeout = 5 * time.Second
	repeatAfter  = 30 * time.Second
)

// Clock follows the source and the replicas. It is safe for concurrent use.
type Clock struct {
	delay time.Duration
	log   *zap.Logger
	moved func()

	mu sync.Mutex
	// read is the live stream's latest mark, and eraStart the first of its era.
	read, eraStart canal.Mark
	servers        []*watched // the source first
}

type watched struct {
	*mysqlconn.Server
	history
	reachable bool
}

// New returns a clock that knows nothing until it runs.
func New(source *mysqlconn.Server, replicas []*mysqlconn.Server, delay time.Duration, log *zap.Logger) *Clock {
	c := &Clock{delay: delay, log: log, servers: []*watched{{Server: source}}}
	for _, replica := range replicas {
		c.servers = append(c.servers, &watched{Server: replica})
	}
	return c
}

// Advance tells the clock how far the live stream has read.
func (c *Clock) Advance(mark canal.Mark) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if mark.Era != c.read.Era {
		c.eraStart = mark
	}
	c.read = mark
}

// Read returns how far the live stream has read.
func (c *Clock) Read() canal.Mark {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read
}

// current stands the present era's start in for a mark of an earlier one,
// whose transactions came before that start or were lost.
func (c *Clock) current(mark canal.Mark) canal.Mark {
	if mark.Era != c.read.Era {
		return c.eraStart
	}
	return mark
}

// Visible reports whether a SELECT on the source sees all that the mark stands for.
func (c *Clock) Visible(mark canal.Mark) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.servers[0].latest.Covers(c.current(mark))
}

// Ripe reports whether every server showed all that the mark stands for at least the delay ago.
func (c *Clock) Ripe(mark canal.Mark) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	then := time.Now().Add(-c.delay)
	for _, server := range c.servers {
		if !server.asOf(then).Covers(c.current(mark)) {
			return false
		}
	}
	return true
}

// Replica is what is known of one replica.
type Replica struct {
	Address   string
	Reachable bool
	// Lag is the time since the stream read the first transaction that the replica does not show.
	Lag time.Duration
}

// Replicas reports on each replica.
func (c *Clock) Replicas() []Replica {
	c.mu.Lock()
	defer c.mu.Unlock()
	var replicas []Replica
	for _, server := range c.servers[1:] {
		replicas = append(replicas, Replica{server.String(), server.reachable, server.lag(time.Now())})
	}
	return replicas
}

// Pause waits for the short time while work is waiting, and up to the long one otherwise.
type Pause func(ctx context.Context, short, long time.Duration) error

// Run probes each server, with a pause between probes. It calls moved when the
// source's address leads to another server than the stream reads, and fails only
// if a server refuses us before it has ever answered.
func (c *Clock) Run(ctx context.Context, pause Pause, moved func()) error {
	c.moved = moved
	group, ctx := errgroup.WithContext(ctx)
	for _, server := range c.servers {
		group.Go(func() error { return c.watch(ctx, server, pause) })
	}
	return group.Wait()
}

func (c *Clock) watch(ctx context.Context, server *watched, pause Pause) error {
	var logged time.Time
	for answered := false; ; {
		switch err := c.probe(ctx, server); {
		case err == nil:
			answered = true
		case !answered && refusal.Is(err):
			return err
		case ctx.Err() == nil && time.Since(logged) > repeatAfter:
			c.log.Warn("cannot tell which commits a server shows; second deletes wait for it", zap.Stringer("server", server), zap.Error(err))
			logged = time.Now()
		}
		if err := pause(ctx, busyInterval, idleInterval); err != nil {
			return err
		}
	}
}

func (c *Clock) probe(ctx context.Context, server *watched) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	c.mu.Lock()
	read := c.read
	server.expect(read, time.Now())
	c.mu.Unlock()

	frontier, err := canal.Probe(ctx, server.Server, read)
	if err != nil {
		server.DropIdle()
	}
	if server == c.servers[0] && frontier.Server != "" && frontier.Server != read.Server {
		c.moved()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if server.reachable = err == nil; server.reachable {
		server.record(frontier, time.Now())
		server.asOf(time.Now().Add(-c.delay))
	}
	return err
}
