package bloom_test

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside/bloom"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

var filter = bloom.Filter{Name: "ids", Capacity: 10_000}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func begin(t *testing.T, client *redis.Client, values ...string) *bloom.Build {
	t.Helper()
	build, err := filter.BeginBuild(t.Context(), client)
	must(t, err)
	must(t, build.Add(t.Context(), values))
	return build
}

func expect(t *testing.T, client *redis.Client, value string, want bool) {
	t.Helper()
	passes, err := bloom.MayContain(t.Context(), client, filter.Name, []string{value})
	if err != nil || passes[0] != want {
		t.Fatalf("MayContain(%q) = %v, %v; want %v", value, passes, err, want)
	}
}

func expectLost(t *testing.T, build *bloom.Build) {
	t.Helper()
	if err := build.Enforce(t.Context(), time.Hour); !errors.Is(err, bloom.ErrBuildLost) {
		t.Fatalf("Enforce = %v, want ErrBuildLost", err)
	}
}

func ids(from, to int) (values []string) {
	for id := from; id < to; id++ {
		values = append(values, strconv.Itoa(id))
	}
	return values
}

// passes reads a stored filter as docs/cacheaside.md tells other clients to.
func passes(stored []byte, value string) bool {
	hashes, bits := uint64(stored[4]), uint64(binary.BigEndian.Uint32(stored[5:]))
	sum := sha256.Sum256([]byte(value))
	x, y := binary.BigEndian.Uint64(sum[:])>>16%bits, binary.BigEndian.Uint64(sum[6:])>>16%bits
	for i := uint64(1); i <= hashes; i++ {
		if stored[64+x/8]&(0x80>>(x%8)) == 0 {
			return false
		}
		x, y = (x+y)%bits, (y+i)%bits
	}
	return true
}

func TestFullFilterRefusesAllButOnePercentOfAMillion(t *testing.T) {
	t.Parallel()
	client := serverstest.Redis(t).Client
	must(t, begin(t, client, ids(0, filter.Capacity)...).Enforce(t.Context(), time.Hour))
	stored, err := client.Get(t.Context(), bloom.Key(filter.Name)).Bytes()
	must(t, err)

	// The script and the documented reading agree, so the quicker one counts.
	sample := ids(0, 3*filter.Capacity)
	answers, err := bloom.MayContain(t.Context(), client, filter.Name, sample)
	must(t, err)
	for i, value := range sample {
		if answers[i] != passes(stored, value) || i < filter.Capacity && !answers[i] {
			t.Fatalf("MayContain(%s) = %v", value, answers[i])
		}
	}
	passed := 0
	for _, value := range ids(filter.Capacity, filter.Capacity+1_000_000) {
		if passes(stored, value) {
			passed++
		}
	}
	if t.Logf("%d of 1,000,000 absent values passed", passed); passed > 10_000 {
		t.Fail()
	}
}

func TestBuildLifecycle(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), serverstest.Valkey(t).Client
	must(t, filter.Add(ctx, client, []string{"early"}))
	if n := client.DBSize(ctx).Val(); n != 0 {
		t.Fatalf("Add made %d keys", n)
	}
	first := begin(t, client, "deleted")
	expect(t, client, "absent", true)
	must(t, first.Enforce(ctx, time.Hour))
	expect(t, client, "absent", false)

	abandoned, second := begin(t, client), begin(t, client)
	expectLost(t, abandoned)
	must(t, filter.Add(ctx, client, []string{"inserted"}))
	must(t, first.Enforce(ctx, time.Hour))
	expect(t, client, "inserted", true)
	must(t, second.Enforce(ctx, time.Hour))
	expectLost(t, first)
	expect(t, client, "inserted", true)
	expect(t, client, "deleted", false)

	third := begin(t, client)
	must(t, filter.Drop(ctx, client))
	expectLost(t, second)
	expectLost(t, third)
	expect(t, client, "absent", true)
}

func TestFilterFromAnOlderRedisRefusesNothing(t *testing.T) {
	t.Parallel()
	// Each freezes a copy of the data, and returns a way to put that in charge.
	for name, branch := range map[string]func(*testing.T, *servers.Redis) func() *redis.Client{
		"snapshot": func(t *testing.T, master *servers.Redis) func() *redis.Client {
			must(t, master.Client.Save(t.Context()).Err())
			return func() *redis.Client {
				master.Kill()
				must(t, master.Start())
				return master.Client
			}
		},
		"promotion": func(t *testing.T, master *servers.Redis) func() *redis.Client {
			replica := serverstest.Redis(t, "--replicaof", "127.0.0.1", master.Addr[len("127.0.0.1:"):]).Client
			serverstest.Eventually(t, time.Minute, "replication", func() bool { return replica.DBSize(t.Context()).Val() == 2 })
			must(t, replica.Do(t.Context(), "replicaof", "no", "one").Err())
			return func() *redis.Client { return replica }
		},
	} {
		t.Run(name, func(t *testing.T) {
			master := serverstest.Redis(t, "--repl-diskless-sync-delay", "0")
			live := begin(t, master.Client)
			must(t, live.Enforce(t.Context(), time.Hour))
			next := begin(t, master.Client)
			takeOver := branch(t, master)
			must(t, filter.Add(t.Context(), master.Client, []string{"inserted"}))

			older := takeOver()
			if n := older.DBSize(t.Context()).Val(); n != 2 {
				t.Fatalf("%d keys came back, want the filter and its build", n)
			}
			expect(t, older, "inserted", true)
			if older == master.Client {
				expectLost(t, live)
				expectLost(t, next)
			}
		})
	}
}

func TestValidateRefuses(t *testing.T) {
	for _, f := range []bloom.Filter{
		{Capacity: 1},
		{Name: "a{b}", Capacity: 1},
		{Name: "a"},
		{Name: "a", Capacity: 1, ErrorRate: 1},
		{Name: "a", Capacity: 1, ErrorRate: math.NaN()},
		{Name: "a", Capacity: 1e9},
	} {
		if f.Validate() == nil {
			t.Errorf("%+v was accepted", f)
		}
	}
}
