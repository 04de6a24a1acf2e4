package cache

import (
	"testing"

	"invalidator/integration/rig"
	"invalidator/internal/servers/serverstest"
)

func TestOutages(t *testing.T) {
	t.Parallel()
	r := serverstest.Redis(t)
	proxy := serverstest.Proxy(t, r.Addr)
	c := open(t, "redis://"+proxy.Addr, r)
	do := func(args ...any) func() { return func() { must(t, r.Client.Do(t.Context(), args...).Err()) } }
	nowhere := serverstest.Proxy(t, r.Addr)
	nowhere.Cut()
	for i, outage := range []struct {
		name       string
		begin, end func()
	}{
		{"away at the start", proxy.Cut, proxy.Restore},
		{"cut", proxy.Cut, proxy.Restore},
		{"frozen", proxy.Freeze, proxy.Restore},
		{"read-only", do("replicaof", "127.0.0.1", nowhere.Addr[len("127.0.0.1:"):]), do("replicaof", "no", "one")},
		{"short of replicas", do("config", "set", "min-replicas-to-write", 1), do("config", "set", "min-replicas-to-write", 0)},
		{"account off", func() {
			do("acl", "setuser", rig.User, "off")()
			do("client", "kill", "user", rig.User)()
		}, do("acl", "setuser", rig.User, "on")},
	} {
		t.Log(outage.name)
		fill(t, r.Client, "a", "b")
		outage.begin()
		for _, f := range []Failure{only(t, c.Apply(t.Context(), unlink("a", "b"))), only(t, c.Sweep(t.Context(), sweepOf("*")))} {
			same(t, "unreachable", f.Unreachable, true)
		}
		same(t, "down", c.Health().Down, true)
		same(t, "recoveries before", c.Health().Recoveries, uint64(i))
		outage.end()
		eventually(t, "a delete, with no Run", func() bool { return c.Apply(t.Context(), unlink("a", "b")) == nil })
		sameItems(t, "keys", keysOn(t, r))
		eventually(t, "the recovery to count", func() bool { return c.Health().Recoveries == uint64(i+1) })
	}
}

func TestRunNoticesOutagesWhileIdle(t *testing.T) {
	t.Parallel()
	r := serverstest.Redis(t)
	set := openSet(t, r.URL(), r)
	c := set.All()[0]
	must(t, c.Check(t.Context()))
	run(t, set)
	r.Kill()
	eventually(t, "the outage", func() bool { return c.Health().Down })
	must(t, r.Start())
	eventually(t, "the return", func() bool { h := c.Health(); return h.whole() && h.Recoveries == 1 && !h.RecoveredAt.IsZero() })
}

func TestDroppedConnectionIsNoFailure(t *testing.T) {
	t.Parallel()
	c, r := standalone(t)
	for range 3 {
		succeeds(t, c.Apply(t.Context(), unlink("a")))
		must(t, r.Client.ClientKillByFilter(t.Context(), "user", rig.User).Err())
	}
	same(t, "health", c.Health(), Health{})
}
