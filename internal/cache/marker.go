package cache

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// Shard is one master, as Shards saw it.
type Shard struct {
	// ID changes when the data may have gone back in time: at a restart, and
	// when the server has been a replica. Where INFO is forbidden it changes at
	// each reconnect instead.
	ID string
	// Marker is what Mark last stored there, or nil.
	Marker []byte
	// Restored says that it holds data from disk or from another server, which
	// may be older than ID.
	Restored bool

	node *node
	slot int
}

// ErrShardChanged is Mark's answer when the shard no longer has its ID.
var ErrShardChanged = errors.New("the shard has restarted or failed over since it was read")

// Shards returns each master that answers, with the marker of the daemon called
// name. It fails only if none does.
func (c *Cache) Shards(ctx context.Context, name string) ([]Shard, error) {
	l, err := c.currentLayout(ctx)
	if err != nil {
		return nil, c.named(err)
	}
	type result struct {
		Shard
		err error
	}
	var shards []Shard
	for _, r := range inParallel(l.masters, func(n *node) (r result) {
		r.err = n.try(ctx, sweepLane, func(cl *client) (err error) {
			r.Shard, err = n.readShard(ctx, cl, l, name)
			return err
		})
		return r
	}) {
		if r.err != nil {
			err = r.err
		} else {
			shards = append(shards, r.Shard)
		}
	}
	if len(shards) == 0 {
		return nil, c.named(err)
	}
	return shards, nil
}

// readShard keeps the marker in the node's first slot that is not on its way
// out. One left behind by a migration is older than the truth, which is safe.
func (n *node) readShard(ctx context.Context, cl *client, l *layout, name string) (Shard, error) {
	conn := cl.Conn() // one connection, so one process
	defer conn.Close()
	shard, err := n.identify(ctx, conn)
	if err != nil {
		return shard, err
	}
	const slotsTried = 16
	home := int(n.homeSlot.Load())
	for shard.slot = home; ; shard.slot++ {
		shard.Marker, err = conn.Get(ctx, markerKey(name, shard.slot)).Bytes()
		if !isRedirect(err) || !l.clustered() || shard.slot == min(home+slotsTried, slotCount-1) {
			break
		}
	}
	if errors.Is(err, redis.Nil) {
		shard.Marker, err = nil, nil
	}
	return shard, err
}

// Mark stores a marker on a shard that Shards returned, if it still has that ID.
func (c *Cache) Mark(ctx context.Context, name string, shard Shard, marker []byte) error {
	changed := false
	err := shard.node.try(ctx, sweepLane, func(cl *client) error {
		conn := cl.Conn() // a restart between the two commands breaks it
		defer conn.Close()
		now, err := shard.node.identify(ctx, conn)
		if changed = err == nil && now.ID != shard.ID; err != nil || changed {
			return err
		}
		return conn.Set(ctx, markerKey(name, shard.slot), marker, 0).Err()
	})
	if changed {
		err = ErrShardChanged
	}
	return c.named(err)
}

func markerKey(name string, slot int) string { return ownKey("marker:"+name, slot) }

// identify fills in a shard's ID and Restored.
func (n *node) identify(ctx context.Context, conn redis.Cmdable) (Shard, error) {
	text, err := conn.Info(ctx).Result()
	if blamesShard(err) {
		return Shard{}, err
	}
	info := map[string]string{}
	for line := range strings.Lines(text) {
		field, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		info[field] = value
	}
	shard := Shard{ID: info["run_id"], node: n}
	if shard.ID == "" {
		n.cache.warnNoInfo.Do(func() {
			n.cache.log.Warn("INFO gives no run_id, so a restart from a snapshot that has no marker will go unnoticed; allow INFO if you can", zap.Error(err))
		})
		shard.ID = n.link.Load().id
		return shard, nil
	}
	if info["role"] == "slave" {
		return Shard{}, replyError("READONLY the server has become a replica")
	}
	// master_replid will not do: it also changes when a first replica attaches.
	// master_replid2 is set by a promotion, to the history that was left.
	promoted := strings.Trim(info["master_replid2"], "0") != ""
	if promoted {
		shard.ID += "/" + info["master_replid2"] + "/" + info["second_repl_offset"]
	}
	if info["db"+strconv.Itoa(n.cache.address.options.DB)] == "" {
		n.emptyAs.Store(new(shard.ID))
	}
	if emptyAs := n.emptyAs.Load(); emptyAs == nil || *emptyAs != shard.ID {
		// Redis 6.2 has neither count, and so may always have loaded keys.
		shard.Restored = promoted || info["aof_enabled"] == "1" ||
			info["rdb_last_load_keys_loaded"] != "0" || info["total_net_repl_input_bytes"] != "0"
	}
	return shard, nil
}
