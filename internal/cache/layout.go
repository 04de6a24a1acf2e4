package cache

import (
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"
)

// layout says which master holds which keys. It is never modified.
type layout struct {
	masters []*node
	// owners has each slot's master on a cluster, and is nil elsewhere.
	owners []*node
	// peers are the addresses that can be asked for a newer layout.
	peers []string
	// fixed is set for one server at one address.
	fixed bool
	// unknown is set, and the rest empty, if no server has answered yet.
	unknown error
	// source is what the layout was made from.
	source topology
}

func (l *layout) clustered() bool { return l.owners != nil }

// masterOf returns where to send a key. Any master can say that a slot has no owner.
func (l *layout) masterOf(key string) *node {
	if l.clustered() {
		if n := l.owners[slotOf(key)]; n != nil {
			return n
		}
	}
	return l.masters[0]
}

// anyMaster prefers one that is up.
func (l *layout) anyMaster() *node {
	return l.masters[max(0, slices.IndexFunc(l.masters, func(n *node) bool { return n.down() == nil }))]
}

// currentLayout waits only if the cache has never been tried.
func (c *Cache) currentLayout(ctx context.Context) (*layout, error) {
	switch l := c.layout.Load(); {
	case l == nil:
		return c.discover(ctx)
	case l.unknown != nil:
		c.probe()
		return nil, l.unknown
	default:
		return l, nil
	}
}

// discover asks the servers for the layout. If none answers, the last one stays.
func (c *Cache) discover(ctx context.Context) (*layout, error) {
	seen := c.layout.Load()
	c.finder.mu.Lock()
	defer c.finder.mu.Unlock()
	old := c.layout.Load()
	if seen == nil && old != nil { // it was found while this call waited
		return old, old.unknown
	}
	found, err := c.finder.find(ctx, c, old)
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if err != nil {
		if old != nil && old.unknown == nil {
			return nil, err
		}
		err = downError{fmt.Errorf("no server can be used: %w", err)}
		if old == nil {
			c.log.Warn("Redis is down", zap.Error(withFix(err)))
		}
		c.layout.Store(&layout{unknown: err})
		return nil, err
	}
	l := old
	if old == nil || !old.source.equal(found) {
		l = c.newLayout(found)
		c.layout.Store(l)
	}
	// A node that is up but owns nothing may be importing its first slot.
	replaced := c.dropNodes(func(n *node) bool { return n.down() != nil && !slices.Contains(l.masters, n) })
	if replaced > 0 || (old != nil && old.unknown != nil) {
		c.recovered()
	}
	return l, nil
}

func (c *Cache) newLayout(t topology) *layout {
	l := &layout{peers: t.peers, fixed: len(t.peers) == 0, source: t}
	if t.clustered {
		l.owners = make([]*node, slotCount)
	}
	for _, r := range t.ranges {
		n := c.node(r.addr)
		if !slices.Contains(l.masters, n) {
			l.masters = append(l.masters, n)
			n.homeSlot.Store(int32(r.first))
		}
		for slot := r.first; t.clustered && slot <= r.last; slot++ {
			l.owners[slot] = n
		}
	}
	return l
}
