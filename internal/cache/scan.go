package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"invalidator/internal/wait"
)

const (
	// keysPerStep is the COUNT of a SCAN. A step and its deletes each take Redis
	// a fraction of a millisecond, which is all that an exact delete waits.
	keysPerStep = 256
	// A scan rests as long as it has worked, in pauses within these bounds.
	shortestRest = time.Millisecond
	longestRest  = 50 * time.Millisecond
	// passTries bounds the passes that are begun before a sweep fails.
	passTries = 3
)

var errDisturbed = errors.New("the servers restarted, failed over or moved slots during each pass of the sweep")

// scanAll shows visit every key that matches glob and exists throughout the
// call, but for the daemon's own. It calls visit from one goroutine a master.
func (c *Cache) scanAll(ctx context.Context, glob string, visit func(sender, []string)) error {
	for try := 1; ; try++ {
		err := c.scanOnce(ctx, glob, visit)
		demoted := code(err) == "READONLY" && !isDown(err)
		if disturbed := demoted || errors.Is(err, errDisturbed); !disturbed || try == passTries {
			return err
		}
		if !wait.For(ctx, downProbeEvery) {
			return ctx.Err()
		}
	}
}

// scanOnce proves its pass whole by finding, at the end, that each master is the
// same process with the same slots, and that together they own every slot.
func (c *Cache) scanOnce(ctx context.Context, glob string, visit func(sender, []string)) error {
	l, err := c.freshLayout(ctx)
	if err != nil {
		return err
	}
	s := sender{c, l, sweepLane}
	scan := func(n *node) error { return s.scanNode(ctx, n, glob, visit) }
	stand := func(n *node) standing { return s.standingOf(ctx, n) }

	before := inParallel(l.masters, stand)
	if err := cmp.Or(inParallel(l.masters, scan)...); err != nil {
		return err
	}
	// While a slot is open, a key can leave a node before the scan reaches it,
	// for one whose scan has passed. So importers are scanned again afterwards.
	var importers []*node
	unclaimed := 0
	for _, st := range before {
		unclaimed -= st.slots
		for _, addr := range st.exportsTo {
			if n := c.node(addr); !slices.Contains(importers, n) {
				importers = append(importers, n)
			}
		}
	}
	if err := cmp.Or(inParallel(importers, scan)...); err != nil {
		return err
	}
	for i, after := range inParallel(l.masters, stand) {
		if err := cmp.Or(before[i].err, after.err); err != nil {
			return err
		}
		if after.id != before[i].id {
			return errDisturbed
		}
	}
	for _, owner := range l.owners {
		if owner != nil {
			unclaimed++
		}
	}
	now, err := c.freshLayout(ctx)
	if err == nil && (unclaimed != 0 || !slices.Equal(now.masters, l.masters)) {
		return errDisturbed
	}
	return err
}

// freshLayout falls back on the last layout: its masters may outlive their sentinels.
func (c *Cache) freshLayout(ctx context.Context) (*layout, error) {
	l, err := c.currentLayout(ctx)
	if err != nil || l.fixed || c.Health().Down {
		return l, err
	}
	if fresh, err := c.discover(ctx); err == nil {
		return fresh, nil
	}
	return l, ctx.Err()
}

func (s sender) scanNode(ctx context.Context, n *node, glob string, visit func(sender, []string)) error {
	scanned := s.cache.metrics.scanned.WithLabelValues(s.cache.name)
	// A cursor is good for one process, so a scan keeps to one connection and
	// starts over if that breaks.
	return n.try(ctx, sweepLane, func(cl *client) error {
		conn := cl.Conn()
		defer conn.Close()
		rested := time.Now()
		for cursor := uint64(0); ctx.Err() == nil; {
			keys, next, err := conn.Scan(ctx, cursor, glob, keysPerStep).Result()
			if err != nil {
				return err
			}
			scanned.Add(float64(len(keys)))
			if keys = slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, ownPrefix) }); len(keys) > 0 {
				visit(s, keys)
			}
			if cursor = next; cursor == 0 {
				break
			}
			if worked := time.Since(rested); worked >= shortestRest {
				time.Sleep(min(worked, longestRest))
				rested = time.Now()
			}
		}
		return ctx.Err()
	})
}

// standing is a master's own account of what it holds.
type standing struct {
	// id changes with the process, its role and its slots.
	id    string
	slots int
	// exportsTo has the address that each open slot is moving to.
	exportsTo []string
	err       error
}

func (s sender) standingOf(ctx context.Context, n *node) (st standing) {
	var id, nodes string
	err := n.try(ctx, sweepLane, func(cl *client) error {
		shard, err := n.identify(ctx, cl)
		if id = shard.ID; err == nil && s.layout.clustered() {
			nodes, err = cl.ClusterNodes(ctx).Result()
		}
		return err
	})
	if err != nil {
		return standing{err: fmt.Errorf("ask %s what it holds: %w", n.addr, err)}
	}
	st = parseNodes(nodes)
	st.id += id
	return st
}

// parseNodes reads CLUSTER NODES, whose lines are
//
//	id host:port@bus flags master ping pong epoch link 0-99 200 [7->-id] [8-<-id]
func parseNodes(text string) (st standing) {
	const epochField, slotsField = 6, 8
	addrs := map[string]string{}
	var own []string
	for line := range strings.Lines(text) {
		fields := strings.Fields(line)
		if len(fields) < slotsField {
			continue
		}
		addrs[fields[0]], _, _ = strings.Cut(fields[1], "@")
		if strings.Contains(fields[2], "myself") {
			own = fields[slotsField:]
			st.id = fields[epochField] + " " + strings.Join(own, " ")
		}
	}
	for _, slots := range own {
		if _, to, exporting := strings.Cut(slots, "->-"); exporting {
			st.exportsTo = append(st.exportsTo, bracketed(addrs[strings.TrimSuffix(to, "]")]))
		} else if slots[0] != '[' {
			from, to, _ := strings.Cut(slots, "-")
			first, _ := strconv.Atoi(from)
			last, _ := strconv.Atoi(cmp.Or(to, from))
			st.slots += last - first + 1
		}
	}
	return st
}
