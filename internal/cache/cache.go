package cache

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

var errClosed = errors.New("its connections have been closed")

// Cache is one Redis deployment. It is safe for concurrent use.
type Cache struct {
	name    string
	address *address
	metrics *metrics
	log     *zap.Logger

	layout     atomic.Pointer[layout]
	finder     finder
	recoveries atomic.Pointer[Health]
	sweeps     sweepQueue
	warnNoInfo sync.Once

	// life ends at close, and with it the tasks in the background.
	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	nodes   map[string]*node
	general redis.UniversalClient
}

func newCache(name string, a *address, m *metrics, log *zap.Logger) *Cache {
	c := &Cache{name: name, address: a, metrics: m, log: log.With(zap.String("cache", name)), nodes: map[string]*node{}}
	c.life, c.end = context.WithCancel(context.Background())
	c.recoveries.Store(&Health{})
	return c
}

// Name returns the name that rules know the cache by.
func (c *Cache) Name() string { return c.name }

// Check proves that every master can be reached and takes deletes from this
// user. What waiting cannot mend is marked with refusal.Of.
func (c *Cache) Check(ctx context.Context) error {
	l, err := c.discover(ctx)
	if err == nil {
		err = errors.Join(inParallel(l.masters, func(n *node) error {
			if link := n.link.Load(); link.down != nil {
				n.relink(link, link.down)
			}
			err := n.try(ctx, exactLane, func(cl *client) error { return n.testWrite(ctx, cl) })
			if blamesShard(err) || forbidsCommand(err) {
				return err
			}
			return nil
		})...)
	}
	return c.named(withFix(err))
}

// Client returns a client for work other than invalidation. The cache closes it.
func (c *Cache) Client(ctx context.Context) (redis.UniversalClient, error) {
	l, err := c.currentLayout(ctx)
	if err != nil {
		return nil, c.named(withFix(err))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.general == nil {
		c.general = c.newGeneralClient(l)
	}
	return c.general, nil
}

func (c *Cache) newGeneralClient(l *layout) redis.UniversalClient {
	o := c.address.options
	if l.clustered() {
		return redis.NewClusterClient(&redis.ClusterOptions{
			Addrs: l.peers, Username: o.Username, Password: o.Password, TLSConfig: o.TLSConfig, ContextTimeoutEnabled: true,
			Protocol: o.Protocol, DisableIdentity: true, MaintNotificationsConfig: o.MaintNotificationsConfig,
		})
	}
	o.ContextTimeoutEnabled = true
	dial := redis.NewDialer(&o)
	o.Dialer = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return dial(ctx, network, c.layout.Load().masters[0].addr)
	}
	return redis.NewClient(&o)
}

func (c *Cache) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cache %s: %w", c.name, err)
}

// node returns the node at addr, which counts as up until it fails.
func (c *Cache) node(addr string) *node {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := c.nodes[addr]
	if n == nil {
		n = &node{cache: c, addr: addr}
		n.homeSlot.Store(anySlot)
		n.link.Store(n.newLink())
		c.nodes[addr] = n
	}
	return n
}

// spawn runs a task in the background, unless the cache is closed.
func (c *Cache) spawn(task func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	open := c.life.Err() == nil
	if open {
		c.tasks.Go(task)
	}
	return open
}

func (c *Cache) close() {
	c.mu.Lock()
	c.end()
	c.mu.Unlock()
	c.tasks.Wait()
	c.finder.close()
	c.dropNodes(func(*node) bool { return true })
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.general != nil {
		c.general.Close()
	}
}

func (c *Cache) dropNodes(unwanted func(*node) bool) (count int) {
	var dropped []*node
	c.mu.Lock()
	for addr, n := range c.nodes {
		if unwanted(n) {
			delete(c.nodes, addr)
			dropped = append(dropped, n)
		}
	}
	c.mu.Unlock()
	for _, n := range dropped {
		n.close()
	}
	return len(dropped)
}

// inParallel returns what do gives for each item.
func inParallel[T, R any](items []T, do func(T) R) []R {
	results := make([]R, len(items))
	var wg sync.WaitGroup
	for i, item := range items {
		if i == len(items)-1 {
			results[i] = do(item)
		} else {
			wg.Go(func() { results[i] = do(item) })
		}
	}
	wg.Wait()
	return results
}
