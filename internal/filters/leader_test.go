package filters

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"invalidator/cacheaside/bloom"
	"invalidator/canal/schema"
	"invalidator/integration/rig"
	"invalidator/internal/cache"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/mapping"
)

// leader runs the package as the daemon does, with the test as its pipeline.
type leader struct {
	*testing.T
	Config
	timing timing
	reader redis.UniversalClient
	logs   *observer.ObservedLogs
	behind atomic.Bool

	mu      sync.Mutex
	rules   *mapping.Rules
	catalog *schema.Catalog
}

// newLeader reaches the nodes with the daemon's own rights.
func newLeader(t *testing.T, mysql *servers.MySQL, reader redis.UniversalClient, nodes ...*servers.Redis) *leader {
	rig.GrantRedis(t, nodes...)
	core, logs := observer.New(zap.InfoLevel)
	l := &leader{T: t, reader: reader, logs: logs, timing: timing{tick: 10 * time.Millisecond, ttl: time.Hour, maxAge: time.Hour, dropTimeout: time.Minute}}
	caches, err := cache.Open([]string{rig.AsDaemon(nodes[0].URL())}, zap.NewNop())
	l.must(err)
	t.Cleanup(caches.Close)
	l.Config = Config{
		Source: mysql.DB,
		Caches: caches,
		Rules: func() (*mapping.Rules, *schema.Catalog) {
			l.mu.Lock()
			defer l.mu.Unlock()
			return l.rules, l.catalog
		},
		Barrier:  func(context.Context) error { return nil },
		CaughtUp: func(string) bool { return !l.behind.Load() },
		Log:      zap.New(core),
	}
	t.Cleanup(func() {
		if t.Failed() {
			for _, line := range logs.All() {
				t.Log(line.Message, line.ContextMap())
			}
		}
	})
	return l
}

func (l *leader) must(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *leader) exec(format string, args ...any) {
	l.Helper()
	_, err := l.Source.Exec(fmt.Sprintf(format, args...))
	l.must(err)
}

func (l *leader) load(text string) {
	l.Helper()
	rules, err := mapping.Parse("rules.yaml", []byte(text))
	l.must(err)
	catalog, err := schema.Load(l.Context(), l.Source, rules)
	l.must(err)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rules, l.catalog = rules, catalog
}

// ruleFor is a rules file with the one filter "f".
func ruleFor(table, value string, capacity int) string {
	return fmt.Sprintf("rules: [{table: %q, filter: {name: f, value: %q, capacity: %d, error_rate: 1e-6}}]\n", table, value, capacity)
}

func (l *leader) start() (stop func()) {
	ctx, cancel := context.WithCancel(l.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, l.Config, l.timing); err != nil {
			l.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	l.Cleanup(stop)
	return stop
}

// send is the pipeline's part for a new value.
func (l *leader) send(value string) bool {
	inv := mapping.Invalidation{Ops: []mapping.Op{{Form: mapping.FilterAdd, Key: "f", Arg: value}}}
	return len(l.Caches.All()[0].Do(l.Context(), []mapping.Invalidation{inv})) == 0
}

// widen is its part for a change whose values are not known.
func (l *leader) widen() {
	inv := mapping.Invalidation{Sweeps: []mapping.Sweep{{Form: mapping.FilterAdd, Key: mapping.Literal("f")}}}
	for _, failure := range l.Caches.All()[0].Do(l.Context(), []mapping.Invalidation{inv}) {
		l.Fatal(failure.Err)
	}
}

func (l *leader) refused(values ...string) (refused []string) {
	passes, err := bloom.MayContain(context.Background(), l.reader, "f", values)
	if err != nil {
		l.Error(err)
	}
	for i, ok := range passes {
		if !ok {
			refused = append(refused, values[i])
		}
	}
	return refused
}

func (l *leader) expectPass(values ...string) {
	l.Helper()
	if refused := l.refused(values...); refused != nil {
		l.Errorf("%d existing rows are refused, such as %q", len(refused), refused[0])
	}
}

func (l *leader) inForce() bool { return l.refused("absent") != nil }

func (l *leader) eventually(what string, cond func() bool) {
	l.Helper()
	serverstest.Eventually(l.T, 30*time.Second, what, cond)
}

func (l *leader) logged(snippet string) int { return l.logs.FilterMessageSnippet(snippet).Len() }

// numbers returns 1 to n, each after the prefix.
func numbers(prefix string, n int) []string {
	values := make([]string, n)
	for i := range values {
		values[i] = prefix + strconv.Itoa(i+1)
	}
	return values
}

// counting is a table of i = 1 to n, for n up to 10,000.
func counting(n int) string {
	return fmt.Sprintf(`(WITH RECURSIVE d (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM d WHERE i < 99)
		SELECT a.i * 100 + b.i + 1 AS i FROM d a, d b WHERE a.i * 100 + b.i < %d) counting`, n)
}
