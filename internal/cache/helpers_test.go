package cache

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
)

type invs = []mapping.Invalidation

// openSet connects as the user of deploy/redis.acl, which it sets on nodes.
func openSet(t testing.TB, url string, nodes ...*servers.Redis) *Set {
	t.Helper()
	rig.GrantRedis(t, nodes...)
	set, err := Open([]string{rig.AsDaemon(url)}, zap.NewNop())
	must(t, err)
	t.Cleanup(set.Close)
	return set
}

func open(t testing.TB, url string, nodes ...*servers.Redis) *Cache {
	t.Helper()
	return openSet(t, url, nodes...).Get("default")
}

func standalone(t testing.TB, args ...string) (*Cache, *servers.Redis) {
	t.Helper()
	r := serverstest.Redis(t, args...)
	return open(t, r.URL(), r), r
}

func run(t *testing.T, set *Set) {
	var wg sync.WaitGroup
	wg.Go(func() { _ = set.Run(t.Context()) })
	t.Cleanup(wg.Wait)
}

var must = serverstest.Must

func succeeds(t testing.TB, failures []Failure) {
	t.Helper()
	for _, f := range failures {
		t.Fatalf("%d failures, the first of %d items: %v", len(failures), f.Work.Len(), f.Err)
	}
}

func only(t testing.TB, failures []Failure) Failure {
	t.Helper()
	if len(failures) != 1 {
		t.Fatalf("got %d failures, want one: %v", len(failures), failures)
	}
	return failures[0]
}

func same[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func sameItems(t testing.TB, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Fatalf("%s: got %.500q, want %.500q", what, got[:min(len(got), 30)], want[:min(len(want), 30)])
	}
}

func eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	serverstest.Eventually(t, 30*time.Second, what, cond)
}

func numbered(format string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf(format, i)
	}
	return keys
}

func fill(t testing.TB, r redis.Cmdable, keys ...string) {
	t.Helper()
	for some := range slices.Chunk(keys, 10_000) {
		pipe := r.Pipeline()
		for _, key := range some {
			pipe.Set(context.Background(), key, "1", 0)
		}
		_, err := pipe.Exec(context.Background())
		must(t, err)
	}
}

func keysOn(t testing.TB, nodes ...*servers.Redis) (all []string) {
	t.Helper()
	for _, n := range nodes {
		keys, err := n.Client.Keys(t.Context(), "*").Result()
		must(t, err)
		all = append(all, keys...)
	}
	return all
}

// calls counts the runs of a command that the server accepted.
func calls(t testing.TB, r *servers.Redis, command string) int {
	t.Helper()
	stats, err := r.Client.Info(t.Context(), "commandstats").Result()
	must(t, err)
	_, stats, _ = strings.Cut(stats, "cmdstat_"+command+":calls=")
	count, _, _ := strings.Cut(stats, ",")
	n, _ := strconv.Atoi(count)
	return n
}

func unlink(keys ...string) invs { return invs{{Rule: "r", Keys: mapping.KeysOf(keys...)}} }

func ops(list ...mapping.Op) invs { return invs{{Rule: "r", Ops: list}} }

func sweeps(list ...mapping.Sweep) invs { return invs{{Rule: "r", Sweeps: list}} }

// pattern reads # as an integer and * as anything.
func pattern(text string) (p mapping.Pattern) {
	text = strings.NewReplacer("#", `",{"shape":"integer"},"`, "*", `",{"shape":"any"},"`).Replace(text)
	if err := json.Unmarshal([]byte(`["`+text+`"]`), &p); err != nil {
		panic(err)
	}
	return p
}

func sweep(form mapping.Form, key, arg string) mapping.Sweep {
	return mapping.Sweep{Form: form, Key: pattern(key), Arg: pattern(arg)}
}

func sweepOf(key string) invs { return sweeps(sweep(mapping.Unlink, key, "")) }

func subscribe(t *testing.T, r redis.UniversalClient, channel string) (next func() string) {
	sub := r.Subscribe(t.Context(), channel)
	t.Cleanup(func() { sub.Close() })
	_, err := sub.Receive(t.Context())
	must(t, err)
	return func() string {
		t.Helper()
		message, err := sub.ReceiveTimeout(t.Context(), 30*time.Second)
		must(t, err)
		return message.(*redis.Message).Payload
	}
}
