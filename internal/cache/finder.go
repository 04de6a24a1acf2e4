package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"

	"invalidator/internal/refusal"

	"github.com/redis/go-redis/v9"
)

// topology is a server's answer to where the data is.
type topology struct {
	clustered bool
	// ranges are in slot order. Outside a cluster there is one, of anySlot.
	ranges []slotRange
	peers  []string
}

type slotRange struct {
	first, last int
	addr        string
}

func (t topology) equal(other topology) bool {
	return slices.Equal(t.ranges, other.ranges) && slices.Equal(t.peers, other.peers)
}

func single(addr string) topology { return topology{ranges: []slotRange{{anySlot, anySlot, addr}}} }

// finder asks sentinels or cluster nodes for the topology.
type finder struct {
	chore
	mu sync.Mutex
	// guide is the server that last answered.
	guide *client
}

// find needs f.mu. In trouble it asks a new server each time, since the guide
// may be the one that is cut off from the rest.
func (f *finder) find(ctx context.Context, c *Cache, old *layout) (topology, error) {
	a, clustered := c.address, old != nil && old.clustered()
	if f.guide != nil {
		if c.Health().whole() {
			if t, err := a.ask(ctx, f.guide, clustered); err == nil {
				return t, nil
			}
		}
		f.guide.Close()
		f.guide = nil
	}
	var failure error
	for _, addr := range candidates(a, old) {
		for _, options := range a.guideAccounts() {
			guide := newClient(options, addr)
			t, err := a.ask(ctx, guide, clustered)
			if err == nil && len(t.peers) > 0 {
				f.guide = guide
				return t, nil
			}
			guide.Close()
			if err == nil {
				return t, nil
			}
			failure = fmt.Errorf("%s: %w", addr, err)
			if code(err) != "NOAUTH" {
				break
			}
		}
	}
	return topology{}, failure
}

func (f *finder) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.guide != nil {
		f.guide.Close()
		f.guide = nil
	}
}

// candidates are in random order, but for masters that are down, which come last.
func candidates(a *address, old *layout) []string {
	if old == nil {
		return a.seeds
	}
	addrs := slices.Compact(slices.Sorted(slices.Values(slices.Concat(a.seeds, old.peers))))
	rand.Shuffle(len(addrs), func(i, j int) { addrs[i], addrs[j] = addrs[j], addrs[i] })
	for _, n := range old.masters {
		if i := slices.Index(addrs, n.addr); i >= 0 && n.down() != nil {
			addrs = append(slices.Delete(addrs, i, i+1), n.addr)
		}
	}
	return addrs
}

// guideAccounts are tried in turn: sentinels often have no password although their masters do.
func (a *address) guideAccounts() []redis.Options {
	if a.masterName == "" {
		return []redis.Options{a.options}
	}
	anonymous := a.options
	anonymous.DB, anonymous.Username, anonymous.Password = 0, "", ""
	known := anonymous
	known.Username, known.Password = a.sentinelUser, a.sentinelPassword
	return []redis.Options{anonymous, known}
}

func (a *address) ask(ctx context.Context, guide *client, clustered bool) (topology, error) {
	if a.masterName != "" {
		return a.askSentinel(ctx, guide)
	}
	if !clustered {
		// No ACL can deny HELLO. A proxy that lacks it is no cluster.
		hello := redis.NewMapStringInterfaceCmd(ctx, "hello", 2)
		if err := guide.Process(ctx, hello); blamesShard(err) {
			return topology{}, err
		}
		switch hello.Val()["mode"] {
		case "cluster":
		case "sentinel":
			return topology{}, refusal.Of(errors.New("this is a sentinel; add ?master_name=NAME to the address"))
		default:
			return single(guide.Options().Addr), nil
		}
	}
	return askCluster(ctx, guide)
}

func askCluster(ctx context.Context, guide *client) (topology, error) {
	slots, err := guide.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 has no CLUSTER SHARDS
	if err != nil {
		return topology{}, err
	}
	t := topology{clustered: true}
	for _, s := range slots {
		for i, member := range s.Nodes {
			addr := resolve(member.Addr, guide.Options().Addr)
			if i == 0 {
				t.ranges = append(t.ranges, slotRange{s.Start, min(s.End, slotCount-1), addr})
			}
			t.peers = append(t.peers, addr)
		}
	}
	if len(t.ranges) == 0 {
		return t, errors.New("the cluster has assigned no slots")
	}
	slices.SortFunc(t.ranges, func(a, b slotRange) int { return cmp.Compare(a.first, b.first) })
	slices.Sort(t.peers)
	t.peers = slices.Compact(t.peers)
	return t, nil
}

// resolve completes an address that a cluster node gave: with no host, it means its own.
func resolve(addr, teller string) string {
	if host, port, err := net.SplitHostPort(addr); err == nil && host == "" {
		host, _, _ = net.SplitHostPort(teller)
		return net.JoinHostPort(host, port)
	}
	return addr
}

// bracketed puts back the brackets that cluster nodes leave off an IPv6 host.
func bracketed(addr string) string {
	colon := strings.LastIndexByte(addr, ':')
	return net.JoinHostPort(strings.Trim(addr[:max(colon, 0)], "[]"), addr[colon+1:])
}

func (a *address) askSentinel(ctx context.Context, guide *client) (topology, error) {
	master := redis.NewStringSliceCmd(ctx, "sentinel", "get-master-addr-by-name", a.masterName)
	others := redis.NewMapStringStringSliceCmd(ctx, "sentinel", "sentinels", a.masterName)
	switch err := guide.Process(ctx, master); {
	case errors.Is(err, redis.Nil):
		return topology{}, refusal.Of(fmt.Errorf("the sentinel knows no master named %q; correct ?master_name=", a.masterName))
	case code(err) == "ERR" && !blamesShard(err):
		return topology{}, refusal.Of(errors.New("this is no sentinel; give a sentinel's address, or remove ?master_name="))
	case err != nil:
		return topology{}, err
	case len(master.Val()) != 2:
		return topology{}, errors.New("the sentinel gave no address")
	}
	t := single(net.JoinHostPort(master.Val()[0], master.Val()[1]))
	if err := guide.Process(ctx, others); blamesShard(err) {
		return topology{}, err
	}
	t.peers = []string{guide.Options().Addr}
	for _, other := range others.Val() {
		t.peers = append(t.peers, net.JoinHostPort(other["ip"], other["port"]))
	}
	slices.Sort(t.peers)
	return t, nil
}
