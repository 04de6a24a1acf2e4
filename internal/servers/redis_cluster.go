package servers

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"
)

const clusterSlots = 16384

// Cluster is a running Redis Cluster that fails a node over after two seconds.
type Cluster struct {
	// Nodes holds the first masters in slot order, then their replicas in turn:
	// node i starts as a replica of node i modulo the number of masters.
	Nodes  []*Redis
	Client *redis.ClusterClient
}

// StartRedisCluster returns once every node knows every other and all slots are served.
func StartRedisCluster(dir string, masters, replicasEach int, extraArgs ...string) (*Cluster, error) {
	if masters < 1 || replicasEach < 0 {
		return nil, errors.New("a cluster needs at least one master and zero or more replicas")
	}
	args := append([]string{"--cluster-enabled", "yes", "--cluster-node-timeout", "2000",
		"--cluster-replica-validity-factor", "0"}, extraArgs...)
	c := &Cluster{}
	var addrs []string
	for range masters * (1 + replicasEach) {
		node, err := redisSetup{recipe: redisRecipe, freeAddr: freeClusterAddr}.start(dir, args)
		if err != nil {
			c.Stop()
			return nil, err
		}
		c.Nodes = append(c.Nodes, node)
		addrs = append(addrs, node.Addr)
	}
	if err := c.form(context.Background(), masters); err != nil {
		c.Stop()
		return nil, fmt.Errorf("form the cluster: %w", err)
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs})
	return c, nil
}

func (c *Cluster) form(ctx context.Context, masters int) error {
	for i, node := range c.Nodes {
		if err := node.Client.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err(); err != nil {
			return err
		}
		if i < masters {
			if err := node.Client.ClusterAddSlotsRange(ctx, i*clusterSlots/masters, (i+1)*clusterSlots/masters-1).Err(); err != nil {
				return err
			}
		}
		for _, earlier := range c.Nodes[:i] {
			if err := node.Client.ClusterMeet(ctx, "127.0.0.1", strconv.Itoa(portOf(earlier.Addr))).Err(); err != nil {
				return err
			}
		}
	}
	for i, replica := range c.Nodes[masters:] {
		id, err := c.Nodes[i%masters].Client.ClusterMyID(ctx).Result()
		if err != nil {
			return err
		}
		if err := poll(startTimeout, func() error { return replica.Client.ClusterReplicate(ctx, id).Err() }); err != nil {
			return err
		}
	}
	for _, replica := range c.Nodes[masters:] {
		if err := replica.awaitSync(); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes {
		if err := poll(startTimeout, func() error { return c.knownTo(ctx, node) }); err != nil {
			return err
		}
	}
	return nil
}

// knownTo fails until node is serving and lists every node with its slots.
func (c *Cluster) knownTo(ctx context.Context, node *Redis) error {
	ranges, err := node.Client.ClusterSlots(ctx).Result() //nolint:staticcheck // its successor is not in Redis 6.2
	if err != nil {
		return err
	}
	listed := 0
	for _, r := range ranges {
		listed += len(r.Nodes)
	}
	if listed != len(c.Nodes) {
		return fmt.Errorf("%s lists %d of %d nodes", node.Addr, listed, len(c.Nodes))
	}
	return node.reports("cluster_state:ok", "CLUSTER", "INFO")
}

// URL returns the address of the first node, as redis://host:port.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// Stop ends every node and closes the clients.
func (c *Cluster) Stop() {
	if c.Client != nil {
		c.Client.Close()
	}
	discard(c.Nodes...)
}
