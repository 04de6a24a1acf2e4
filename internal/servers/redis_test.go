package servers_test

import (
	"errors"
	"strings"
	"testing"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestRedisRestartsFromItsSnapshot(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB, ...string) *servers.Redis{
		"redis":  serverstest.Redis,
		"valkey": serverstest.Valkey,
		"tls": func(t testing.TB, args ...string) *servers.Redis {
			return serverstest.RedisTLS(t, serverstest.Certificates(t), args...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, r := t.Context(), start(t)
			check(t, r.Client.Set(ctx, "k", "saved", 0).Err())
			check(t, r.Client.Save(ctx).Err())
			check(t, r.Client.Set(ctx, "k", "unsaved", 0).Err())
			r.Stop()
			check(t, r.Start())
			if got, err := r.Client.Get(ctx, "k").Result(); got != "saved" {
				t.Errorf("k = %q, %v; want saved", got, err)
			}
		})
	}
}

func TestAFailedStartShowsTheServersLog(t *testing.T) {
	_, err := servers.StartRedis(t.TempDir(), "--no-such-option", "1")
	if errors.Is(err, servers.ErrUnavailable) && !servers.InCI() {
		t.Skip(err)
	}
	if err == nil || !strings.Contains(err.Error(), "no-such-option") {
		t.Errorf("error = %v; want the server's complaint", err)
	}
}

func TestClusterPromotesAReplica(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), serverstest.Cluster(t, 3, 1)
	for _, key := range []string{"a", "b", "c"} { // one on each master
		check(t, c.Client.Set(ctx, key, 1, 0).Err())
	}
	c.Nodes[0].Kill()
	serverstest.Eventually(t, patience, "the first master's replica to take over", func() bool {
		return strings.Contains(c.Nodes[3].Client.Info(ctx, "replication").Val(), "role:master")
	})
}

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	s := serverstest.Sentinel(t)
	replica := s.Replica
	check(t, s.Failover())
	if s.Master != replica {
		t.Error("Master is not the former replica")
	}
	check(t, s.Master.Client.Set(t.Context(), "k", 1, 0).Err())
}
