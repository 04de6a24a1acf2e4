package cacheaside_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"invalidator/cacheaside"
	"invalidator/cacheaside/entry"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// patience bounds every wait of a test, generously for a busy machine.
const patience = 30 * time.Second

var (
	standalone *servers.Redis
	cluster    *servers.Cluster
	sites      atomic.Int64

	errNotCached = errors.New("not cached")
)

func TestMain(m *testing.M) {
	logging.Disable()
	if err := runWithServers(m); err != nil {
		if errors.Is(err, servers.ErrUnavailable) && !servers.InCI() {
			log.Print("skipped: ", err)
			return
		}
		log.Fatal(err)
	}
}

func runWithServers(m *testing.M) error {
	dir, err := os.MkdirTemp("", "cacheaside")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if standalone, err = servers.StartRedis(dir); err != nil {
		return err
	}
	defer standalone.Stop()
	if cluster, err = servers.StartRedisCluster(dir, 3, 0); err != nil {
		return err
	}
	defer cluster.Stop()
	m.Run()
	return nil
}

// site is one test's share of a Redis: keys of its own, and a direct client.
type site struct {
	*testing.T
	redis  redis.UniversalClient
	nodes  []*servers.Redis
	prefix string
}

// onEachTopology runs test on the standalone server and on the cluster.
func onEachTopology(t *testing.T, test func(s site)) {
	t.Parallel()
	for name, s := range map[string]site{
		"standalone": {redis: standalone.Client, nodes: []*servers.Redis{standalone}},
		"cluster":    {redis: cluster.Client, nodes: cluster.Nodes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.T, s.prefix = t, fmt.Sprintf("t%d:", sites.Add(1))
			test(s)
		})
	}
}

func (s site) key(n int) string { return fmt.Sprint(s.prefix, n) }

func (s site) keys(n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = s.key(i)
	}
	return keys
}

// network stands between one client and every node.
type network map[string]*servers.Proxy

func (s site) network() network {
	n := network{}
	for _, node := range s.nodes {
		n[node.Addr] = serverstest.Proxy(s, node.Addr)
	}
	return n
}

func (n network) each(do func(*servers.Proxy)) {
	for _, proxy := range n {
		do(proxy)
	}
}

// client has go-redis's default settings but for a long timeout. A nil network connects directly.
func (s site) client(through network) redis.UniversalClient {
	client := redis.NewUniversalClient(&redis.UniversalOptions{
		Addrs:         []string{s.nodes[0].Addr},
		ReadTimeout:   patience,
		IsClusterMode: len(s.nodes) > 1,
		Dialer: func(ctx context.Context, kind, addr string) (net.Conn, error) {
			if proxy := through[addr]; proxy != nil {
				addr = proxy.Addr
			}
			return new(net.Dialer).DialContext(ctx, kind, addr)
		},
	})
	s.Cleanup(func() { client.Close() })
	return client
}

// cache stands for one process.
func (s site) cache(opts cacheaside.Options) *cacheaside.Cache {
	return s.cacheOn(s.client(nil), opts)
}

func (s site) cacheOn(client redis.UniversalClient, opts cacheaside.Options) *cacheaside.Cache {
	if opts.RedisTimeout == 0 {
		// A busy machine is not an outage, nor a dead holder.
		opts.RedisTimeout, opts.Lease = patience, cmp.Or(opts.Lease, patience)
	}
	c := cacheaside.New(client, opts)
	s.Cleanup(c.Close)
	return c
}

func (s site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s site) eventually(what string, cond func() bool) {
	s.Helper()
	serverstest.Eventually(s, patience, what, cond)
}

// unlink does what the daemon does.
func (s site) unlink(key string) {
	s.Helper()
	s.must(s.redis.Unlink(s.Context(), key).Err())
}

// stored returns the key's entry, or the zero Entry.
func (s site) stored(key string) entry.Entry {
	data, _ := s.redis.Get(s.Context(), key).Bytes()
	e, _ := entry.Decode(data)
	return e
}

func (s site) expect(c *cacheaside.Cache, key string, load cacheaside.Loader, want string) {
	s.Helper()
	if got, err := c.Get(s.Context(), key, load); err != nil || string(got) != want {
		s.Errorf("Get(%q) = %q, %v; want %q", key, got, err, want)
	}
}

func (s site) expectError(c *cacheaside.Cache, key string, load cacheaside.Loader, want error) {
	s.Helper()
	if got, err := c.Get(s.Context(), key, load); !errors.Is(err, want) {
		s.Errorf("Get(%q) = %q, %v; want error %v", key, got, err, want)
	}
}

func (s site) isCached(c *cacheaside.Cache, key string) bool {
	_, err := c.Get(s.Context(), key, failing(errNotCached))
	return err == nil
}
