// Package serverstest starts real servers for a test and ends them with it. A
// server that cannot be had skips the test, or fails it when CI=true.
package serverstest

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"invalidator/internal/servers"
)

// Flavors returns the database servers to test on: all of them, or those in the
// comma-separated INVALIDATOR_TEST_SERVERS.
func Flavors(t testing.TB) []servers.Flavor {
	t.Helper()
	list := os.Getenv("INVALIDATOR_TEST_SERVERS")
	if list == "" {
		return slices.Clone(servers.Flavors)
	}
	var flavors []servers.Flavor
	for name := range strings.SplitSeq(list, ",") {
		f := servers.Flavor(strings.TrimSpace(name))
		if !slices.Contains(servers.Flavors, f) {
			t.Fatalf("INVALIDATOR_TEST_SERVERS names %q; the choices are %v", f, servers.Flavors)
		}
		flavors = append(flavors, f)
	}
	return flavors
}

// MySQL starts a database server with the given extra options.
func MySQL(t testing.TB, f servers.Flavor, args ...string) *servers.MySQL {
	t.Helper()
	m, err := servers.StartMySQL(t.TempDir(), f, args...)
	require(t, err)
	t.Cleanup(func() {
		m.Kill()
		m.DB.Close()
	})
	return m
}

// Redis starts Redis with the given extra options.
func Redis(t testing.TB, args ...string) *servers.Redis {
	t.Helper()
	r, err := servers.StartRedis(t.TempDir(), args...)
	return ownRedis(t, r, err)
}

// RedisTLS starts a Redis that speaks only TLS.
func RedisTLS(t testing.TB, certs *servers.Certificates, args ...string) *servers.Redis {
	t.Helper()
	r, err := servers.StartRedisTLS(t.TempDir(), certs, args...)
	return ownRedis(t, r, err)
}

// Valkey starts Valkey with the given extra options.
func Valkey(t testing.TB, args ...string) *servers.Redis {
	t.Helper()
	r, err := servers.StartValkey(t.TempDir(), args...)
	return ownRedis(t, r, err)
}

// Cluster starts a Redis Cluster with that many replicas of each master.
func Cluster(t testing.TB, masters, replicas int, args ...string) *servers.Cluster {
	t.Helper()
	c, err := servers.StartRedisCluster(t.TempDir(), masters, replicas, args...)
	require(t, err)
	t.Cleanup(c.Stop)
	return c
}

// Sentinel starts a master, a replica and a sentinel.
func Sentinel(t testing.TB) *servers.Sentinel {
	t.Helper()
	s, err := servers.StartSentinel(t.TempDir())
	require(t, err)
	t.Cleanup(s.Stop)
	return s
}

// Kafka starts a broker: Apache Kafka, or outside CI its stand-in.
func Kafka(t testing.TB, opts servers.KafkaOptions) *servers.Kafka {
	t.Helper()
	k, err := servers.StartKafka(t.TempDir(), opts)
	require(t, err)
	t.Cleanup(k.Kill)
	return k
}

// Proxy starts a breakable link to target.
func Proxy(t testing.TB, target string) *servers.Proxy {
	t.Helper()
	p, err := servers.NewProxy(target)
	require(t, err)
	t.Cleanup(p.Close)
	return p
}

// Certificates makes a private CA and a server certificate.
func Certificates(t testing.TB) *servers.Certificates {
	t.Helper()
	c, err := servers.NewCertificates(t.TempDir())
	require(t, err)
	return c
}

// Eventually fails the test unless cond becomes true within the timeout. what
// completes the sentence "timed out waiting for".
func Eventually(t testing.TB, timeout time.Duration, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !cond(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out after %v waiting for %s", timeout, what)
		}
	}
}

// Await is Eventually for a condition that has no promised time.
func Await(t testing.TB, what string, cond func() bool) {
	t.Helper()
	Eventually(t, time.Minute, what, cond)
}

func ownRedis(t testing.TB, r *servers.Redis, err error) *servers.Redis {
	t.Helper()
	require(t, err)
	t.Cleanup(func() {
		r.Client.Close()
		r.Kill()
	})
	return r
}

func require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, servers.ErrUnavailable) && !servers.InCI() {
		t.Skip(err)
	}
	Must(t, err)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
