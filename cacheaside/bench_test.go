package cacheaside_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"

	"invalidator/cacheaside"
)

var benchValue = strings.Repeat("x", 256)

// measure times read after one call that fills the cache.
func measure(b *testing.B, name string, read func(ctx context.Context) error) {
	b.Run(name, func(b *testing.B) {
		ctx := context.Background()
		if err := read(ctx); err != nil {
			b.Fatal(err)
		}
		b.ReportAllocs()
		for b.Loop() {
			if err := read(ctx); err != nil {
				b.Fatal(err)
			}
		}
	})
}

func benchCache(b *testing.B, client redis.UniversalClient, opts cacheaside.Options) *cacheaside.Cache {
	c := cacheaside.New(client, opts)
	b.Cleanup(c.Close)
	return c
}

// takeTurns alternates two reads, so that the machine's drift cancels out of their ratio.
func takeTurns(b *testing.B, bare, ours func(context.Context) error) {
	const turn = 20
	if err := ours(b.Context()); err != nil { // fills the key
		b.Fatal(err)
	}
	var spent [2]time.Duration
	for b.Loop() {
		for i, read := range []func(context.Context) error{bare, ours} {
			start := time.Now()
			for range turn {
				if err := read(b.Context()); err != nil {
					b.Fatal(err)
				}
			}
			spent[i] += time.Since(start)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-bare-GET")
}

func BenchmarkHit(b *testing.B) {
	load := returning(benchValue)
	through := func(c *cacheaside.Cache) func(context.Context) error {
		return func(ctx context.Context) error {
			_, err := c.Get(ctx, "bench:cacheaside", load)
			return err
		}
	}
	beside := func(prefix string, client redis.UniversalClient) {
		bare := func(ctx context.Context) error { return client.Get(ctx, "bench:cacheaside").Err() }
		ours := through(benchCache(b, client, cacheaside.Options{}))
		measure(b, prefix+"cacheaside", ours)
		measure(b, prefix+"go-redis", bare)
		b.Run(prefix+"in-turns", func(b *testing.B) { takeTurns(b, bare, ours) })
	}
	beside("", standalone.Client)
	measure(b, "cacheaside-local", through(benchCache(b, standalone.Client, cacheaside.Options{LocalChannel: "bench"})))

	// rueidisaside always has an in-process tier, so it compares with the line above.
	peer, err := rueidisaside.NewClient(rueidisaside.ClientOption{
		ClientOption: rueidis.ClientOption{InitAddress: []string{standalone.Addr}},
	})
	if err != nil {
		b.Fatal(err)
	}
	defer peer.Close()
	loadText := func(context.Context, string) (string, error) { return benchValue, nil }
	measure(b, "rueidisaside-local", func(ctx context.Context) error {
		_, err := peer.Get(ctx, time.Hour, "bench:rueidisaside", loadText)
		return err
	})

	sharded := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{cluster.Nodes[0].Addr}, ContextTimeoutEnabled: true})
	defer sharded.Close()
	beside("cluster-", sharded)
}

func BenchmarkHundredHits(b *testing.B) {
	keys := make([]string, 100)
	for i := range keys {
		keys[i] = fmt.Sprint("bench:batch:", i)
	}
	c := benchCache(b, standalone.Client, cacheaside.Options{})
	getMany := func(ctx context.Context) error {
		_, err := c.GetMany(ctx, keys, echo)
		return err
	}
	if err := getMany(b.Context()); err != nil {
		b.Fatal(err)
	}
	measure(b, "go-redis-pipeline", func(ctx context.Context) error {
		pipe := standalone.Client.Pipeline()
		for _, key := range keys {
			pipe.Get(ctx, key)
		}
		_, err := pipe.Exec(ctx)
		return err
	})
	measure(b, "cacheaside", getMany)
}
