package cache

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
)

func BenchmarkApply(b *testing.B) {
	single, _ := standalone(b)
	cluster := serverstest.Cluster(b, 3, 0)
	for i, c := range []*Cache{single, open(b, cluster.URL(), cluster.Nodes...)} {
		for _, size := range []int{2, 1000, 20_000} {
			work := unlink(numbered("product:%d", size)...)
			b.Run(fmt.Sprintf("%s/keys=%d", []string{"standalone", "cluster"}[i], size), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					succeeds(b, c.Apply(b.Context(), work))
				}
				b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "keys/s")
			})
		}
	}
}

func BenchmarkSweep(b *testing.B) {
	const keys = 200_000
	c, r := standalone(b)
	fill(b, r.Client, numbered("category:%d:item", keys)...)
	for _, load := range []struct {
		name     string
		patterns []string
	}{
		{"1/matched-by-redis", []string{"category:0:page:*"}},
		{"1/matched-here", []string{"category:#"}},
		{"10000", numbered("category:%d:page:*", 10_000)},
	} {
		var list []mapping.Sweep
		for _, key := range load.patterns {
			list = append(list, sweep(mapping.Unlink, key, ""))
		}
		b.Run("patterns="+load.name, func(b *testing.B) {
			for b.Loop() {
				succeeds(b, c.Sweep(b.Context(), sweeps(list...)))
			}
			b.ReportMetric(float64(b.N*keys)/b.Elapsed().Seconds(), "keys/s")
		})
	}
}

// BenchmarkDeleteBesideSweep gives the p99 of an exact delete that is sent each
// millisecond, without a sweep and with one.
func BenchmarkDeleteBesideSweep(b *testing.B) {
	c, r := standalone(b)
	fill(b, r.Client, numbered("category:%d:item", 200_000)...)
	for _, sweeping := range []bool{false, true} {
		b.Run(fmt.Sprintf("sweeping=%t", sweeping), func(b *testing.B) {
			ctx, stop := context.WithCancel(b.Context())
			var wg sync.WaitGroup
			defer wg.Wait()
			defer stop()
			wg.Go(func() {
				for sweeping && ctx.Err() == nil {
					c.Sweep(ctx, sweepOf("category:#"))
				}
			})
			var took []time.Duration
			for b.Loop() {
				time.Sleep(time.Millisecond)
				began := time.Now()
				succeeds(b, c.Apply(ctx, unlink("a", "b")))
				took = append(took, time.Since(began))
			}
			slices.Sort(took)
			b.ReportMetric(float64(took[len(took)/2].Microseconds()), "p50-µs")
			b.ReportMetric(float64(took[len(took)*99/100].Microseconds()), "p99-µs")
		})
	}
}
