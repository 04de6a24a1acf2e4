package cache

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/bloom"
	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
)

// deployment is a cache, and a second way to its servers.
type deployment struct {
	*Cache
	admin redis.UniversalClient
	nodes []*servers.Redis
}

func TestEveryForm(t *testing.T) {
	t.Parallel()
	single := func(t *testing.T, r *servers.Redis, query string) deployment {
		return deployment{open(t, r.URL()+query, r), r.Client, []*servers.Redis{r}}
	}
	for name, start := range map[string]func(*testing.T) deployment{
		"redis":  func(t *testing.T) deployment { return single(t, serverstest.Redis(t), "") },
		"valkey": func(t *testing.T) deployment { return single(t, serverstest.Valkey(t), "") },
		"tls": func(t *testing.T) deployment {
			certs := serverstest.Certificates(t)
			return single(t, serverstest.RedisTLS(t, certs), "?ca="+certs.CAFile)
		},
		"cluster": func(t *testing.T) deployment {
			cluster := serverstest.Cluster(t, 3, 0)
			return deployment{open(t, cluster.URL(), cluster.Nodes...), cluster.Client, cluster.Nodes}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := start(t)
			must(t, d.Check(t.Context()))
			for name, test := range map[string]func(*testing.T){
				"keys": d.testKeys, "ops": d.testOps, "tags": d.testTags, "filter": d.testFilter,
				"refused key": d.testRefusedKey, "sweeps": d.testSweeps, "preview": d.testPreview, "markers": d.testMarkers,
			} {
				for _, n := range d.nodes {
					must(t, n.Client.FlushAll(t.Context()).Err())
				}
				t.Run(name, test)
			}
		})
	}
}

func (d deployment) testKeys(t *testing.T) {
	keys := append(numbered("k:%d", 2500), "", "\x00\xff\r\n", strings.Repeat("x", 1<<20), "{a}1", "{a}2", "{}a")
	fill(t, d.admin, append(keys, "kept", "elsewhere")...)
	work := append(unlink(keys...), mapping.Invalidation{Cache: "other", Keys: mapping.KeysOf("elsewhere")})
	work[0].Sweeps = sweepOf("*")[0].Sweeps
	succeeds(t, d.Apply(t.Context(), work))
	sameItems(t, "keys", keysOn(t, d.nodes...), "kept", "elsewhere")
}

func (d deployment) testOps(t *testing.T) {
	ctx := t.Context()
	must(t, d.admin.HSet(ctx, "hash", "1", "x", "2", "y").Err())
	must(t, d.admin.Set(ctx, "text", "abc", 0).Err())
	next := subscribe(t, d.admin, "evict")
	message := mapping.Op{Form: mapping.Publish, Key: "evict", Arg: "m"}
	succeeds(t, d.Apply(ctx, ops(message, mapping.Op{Form: mapping.Field, Key: "hash", Arg: "1"}, mapping.Op{Form: mapping.Incr, Key: "gen"})))
	same(t, "message", next(), "m")
	sameItems(t, "fields", d.admin.HKeys(ctx, "hash").Val(), "2")

	for _, bad := range []mapping.Op{{Form: mapping.Field, Key: "text"}, {Form: mapping.Tag, Key: "text"}, {Form: mapping.Incr, Key: "text"}} {
		f := only(t, d.Apply(ctx, ops(bad, mapping.Op{Form: mapping.Incr, Key: "gen"}, message)))
		if !slices.Equal(f.Work.Ops, []mapping.Op{bad, message}) || f.Unreachable || f.Work.Cache != "default" {
			t.Errorf("%s on text: got %+v", bad.Form, f)
		}
	}
	same(t, "counter", d.admin.Get(ctx, "gen").Val(), "4")
	same(t, "text", d.admin.Get(ctx, "text").Val(), "abc")
}

func (d deployment) testTags(t *testing.T) {
	ctx := t.Context()
	must(t, d.admin.SAdd(ctx, "set", numbered("%d", 1500)).Err())
	must(t, d.admin.ZAdd(ctx, "sorted", redis.Z{Member: "a", Score: 7}, redis.Z{Member: "b"}).Err())
	work := ops(mapping.Op{Form: mapping.Tag, Key: "set", Arg: "k:"}, mapping.Op{Form: mapping.Tag, Key: "sorted"}, mapping.Op{Form: mapping.Tag, Key: "absent"})
	members := append(numbered("k:%d", 1500), "a", "b", "7")

	fill(t, d.admin, members...)
	succeeds(t, d.Apply(ctx, work))
	sameItems(t, "after the first delete", keysOn(t, d.nodes...), "set", "sorted", "7")
	same(t, "members", d.admin.SCard(ctx, "set").Val(), 1500)

	fill(t, d.admin, members...)
	work[0].Final = true
	succeeds(t, d.Apply(ctx, work))
	sameItems(t, "after the last", keysOn(t, d.nodes...), "7")
}

func (d deployment) testFilter(t *testing.T) {
	ctx := t.Context()
	client, err := d.Client(ctx)
	must(t, err)
	build, err := bloom.Filter{Name: "f", Capacity: 1000}.BeginBuild(ctx, client)
	must(t, err)
	must(t, build.Enforce(ctx, time.Minute))
	passing := func() [2]bool {
		passes, err := bloom.MayContain(ctx, client, "f", []string{"added", "absent"})
		must(t, err)
		return [2]bool(passes)
	}
	succeeds(t, d.Do(ctx, append(ops(mapping.Op{Form: mapping.FilterAdd, Key: "f", Arg: "added"}), sweepOf("*")...)))
	same(t, "after an add and a sweep of everything", passing(), [2]bool{true, false})
	succeeds(t, d.Sweep(ctx, sweeps(sweep(mapping.FilterAdd, "f", "#"))))
	same(t, "after an add of unknown values", passing(), [2]bool{true, true})
}

func (d deployment) testRefusedKey(t *testing.T) {
	ctx := t.Context()
	for _, n := range d.nodes {
		must(t, n.Client.ACLSetUser(ctx, rig.User, "resetkeys", "~{a}ok*").Err())
		defer n.Client.ACLSetUser(ctx, rig.User, "allkeys")
	}
	const refused = "{a}hidden"
	keys := slices.Insert(numbered("{a}ok%d", 1200), 500, refused)
	fill(t, d.admin, keys...)
	work := unlink(keys...)
	work[0].Secret = true
	work[0].Ops = []mapping.Op{{Form: mapping.Publish, Key: "c", Arg: keys[0]}, {Form: mapping.Publish, Key: "c", Arg: refused}}
	f := only(t, d.Apply(ctx, work))
	sameItems(t, "failed keys", slices.Collect(f.Work.Keys.All()), refused)
	sameItems(t, "keys", keysOn(t, d.nodes...), refused)
	if f.Unreachable || f.Err.Error() != "cache default: the server answered NOPERM" || !slices.Equal(f.Work.Ops, work[0].Ops[1:]) {
		t.Errorf("got %+v", f)
	}

	fill(t, d.admin, "{a}ok1")
	f = only(t, d.Sweep(ctx, sweeps(sweep(mapping.Unlink, "{a}ok#", ""), sweep(mapping.Unlink, "{a}h*", ""))))
	same(t, "failed sweeps", len(f.Work.Sweeps), 1)
	sameItems(t, "keys after a sweep", keysOn(t, d.nodes...), refused)

	must(t, d.admin.SAdd(ctx, "{a}oktag", refused, "{a}ok1").Err())
	work = ops(mapping.Op{Form: mapping.Tag, Key: "{a}oktag"})
	work[0].Final = true
	same(t, "failed tags", len(only(t, d.Apply(ctx, work)).Work.Ops), 1)
	sameItems(t, "members still listed", d.admin.SMembers(ctx, "{a}oktag").Val(), refused)
}

func TestKeyPastTheServersLimitHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	c, r := standalone(t, "--proto-max-bulk-len", "1mb")
	fill(t, r.Client, "a", "b")
	f := only(t, c.Apply(t.Context(), unlink("a", strings.Repeat("x", 2<<20), "b")))
	same(t, "failed keys", f.Work.Keys.Len(), 1)
	same(t, "unreachable", f.Unreachable, false)
	sameItems(t, "keys", keysOn(t, r))
}

func TestCancellationFailsTheWork(t *testing.T) {
	t.Parallel()
	c, _ := standalone(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	for range 2 { // before and after the first contact
		failures := c.Do(ctx, append(unlink("a"), sweepOf("b:#")...))
		same(t, "failures", len(failures), 2)
		for _, f := range failures {
			if !errors.Is(f.Err, context.Canceled) || f.Unreachable || f.Work.Len() != 1 {
				t.Errorf("got %+v", f)
			}
		}
		must(t, c.Check(t.Context()))
	}
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	r := serverstest.Redis(t)
	set := openSet(t, r.URL(), r)
	fill(t, r.Client, "a", "s:1", "s:x")
	succeeds(t, set.All()[0].Do(t.Context(), append(unlink(append(numbered("%d", 2000), "a")...), sweepOf("s:#")...)))
	same(t, "UNLINKs", calls(t, r, "unlink"), 3+1)

	registry := prometheus.NewPedanticRegistry()
	registry.MustRegister(set)
	families, err := registry.Gather()
	must(t, err)
	want := map[string]float64{"keys_sent_total": 2001, "keys_existed_total": 1, "keys_scanned_total": 2, "keys_swept_total": 1, "cache_up": 1, "sweeps_running": 0}
	same(t, "metrics", len(families), len(want))
	for _, family := range families {
		m := family.GetMetric()[0]
		same(t, family.GetName(), m.GetCounter().GetValue()+m.GetGauge().GetValue(), want[strings.TrimPrefix(family.GetName(), "invalidator_")])
	}
}
