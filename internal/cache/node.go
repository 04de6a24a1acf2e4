package cache

import (
	"context"
	"crypto/rand"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"invalidator/internal/wait"

	"go.uber.org/zap"
)

// lane selects a pool, so that sweeps never queue in front of exact deletes.
type lane int

const (
	exactLane lane = iota
	sweepLane
)

const (
	// tries bounds the runs of a command on a server that goes on passing probes.
	tries = 3
	// retryPause is the wait before a second opinion on a failed connection.
	retryPause = 50 * time.Millisecond
)

// node is one server that holds data.
type node struct {
	cache *Cache
	addr  string
	link  atomic.Pointer[link]
	// homeSlot is the first slot that it owns, or anySlot.
	homeSlot atomic.Int32
	// emptyAs is the ID under which it was last seen to hold nothing.
	emptyAs atomic.Pointer[string]
	prober  chore
	// relinking is held while link is replaced.
	relinking sync.Mutex
}

// link is a node's connections, or the reason it has none. It is replaced
// whole: one broken connection means that the idle ones are broken too, and a
// go-redis pool that has failed to dial tries again only once a second.
type link struct {
	id      string
	clients [2]*client
	down    error
}

func (n *node) newLink() *link {
	options := n.cache.address.options
	return &link{id: rand.Text(), clients: [2]*client{newClient(options, n.addr), newClient(options, n.addr)}}
}

func (n *node) downLink(cause error) *link {
	return &link{down: downError{fmt.Errorf("server %s is down: %w", n.addr, cause)}}
}

func (l *link) close() {
	if l.down == nil {
		for _, c := range l.clients {
			c.Close()
		}
	}
}

// down returns why the node counts as down, or nil.
func (n *node) down() error { return n.link.Load().down }

// try runs use, and runs it again on new connections if the server or the link
// failed it. It returns at once while the node is down.
func (n *node) try(ctx context.Context, lane lane, use func(*client) error) (err error) {
	for attempt := 0; ctx.Err() == nil; attempt++ {
		l := n.link.Load()
		if l.down != nil {
			n.cache.probe()
			return l.down
		}
		if attempt == tries {
			return err
		}
		if err = use(l.clients[lane]); !blamesShard(err) {
			return err
		}
		if ctx.Err() == nil {
			n.relink(l, err)
		}
	}
	return ctx.Err()
}

// relink replaces a link that failed with cause, unless someone else has.
func (n *node) relink(old *link, cause error) {
	n.relinking.Lock()
	defer n.relinking.Unlock()
	ctx := n.cache.life
	if n.link.Load() != old || ctx.Err() != nil {
		return
	}
	var next *link
	if old.down == nil && isTimeout(cause) {
		next = n.downLink(cause)
	} else {
		next = n.connect(ctx)
		if next.down != nil && old.down == nil && !isTimeout(next.down) && wait.For(ctx, retryPause) {
			next = n.connect(ctx)
		}
	}
	n.link.Store(next)
	old.close()
	switch {
	case old.down == nil && next.down != nil:
		n.cache.log.Warn("Redis is down", zap.Error(withFix(next.down)))
	case old.down != nil && next.down == nil:
		n.cache.recovered(zap.String("server", n.addr))
	}
}

func (n *node) connect(ctx context.Context) *link {
	l := n.newLink()
	if err := n.testWrite(ctx, l.clients[exactLane]); blamesShard(err) {
		l.close()
		return n.downLink(err)
	}
	return l
}

// testWrite unlinks a key that never exists, which fails wherever a real delete would.
func (n *node) testWrite(ctx context.Context, c *client) error {
	return c.Unlink(ctx, ownKey("probe", int(n.homeSlot.Load()))).Err()
}

// probe finds out whether the node has gone or come back.
func (n *node) probe(ctx context.Context) {
	if l := n.link.Load(); l.down != nil {
		n.relink(l, l.down)
	} else if err := l.clients[exactLane].Ping(ctx).Err(); blamesShard(err) {
		n.relink(l, err)
	}
}

func (n *node) close() {
	n.relinking.Lock()
	defer n.relinking.Unlock()
	n.link.Swap(n.downLink(errClosed)).close()
}
