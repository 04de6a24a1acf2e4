package filters

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"invalidator/cacheaside/bloom"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

const initialRows = pageRows + 200

func TestRun(t *testing.T) {
	t.Parallel()
	mysql := serverstest.MySQL(t, serverstest.Flavors(t)[0])
	prepare := func(l *leader) *leader {
		l.exec("DROP DATABASE IF EXISTS shop; CREATE DATABASE shop; CREATE TABLE shop.items (id INT PRIMARY KEY, sku CHAR(9))")
		l.exec("INSERT INTO shop.items SELECT i, CONCAT('sku', i) FROM %s", counting(initialRows))
		l.load(ruleFor("shop.items", "{id}", 20_000))
		return l
	}
	for name, test := range map[string]func(*leader, *servers.Redis){
		"rebuilds under writes":      rebuildsUnderWrites,
		"commit not yet visible":     commitNotYetVisible,
		"widened change":             widenedChange,
		"Redis loses it or is older": redisLosesItOrIsOlder,
		"leader died in mid-build":   leaderDiedInMidBuild,
		"daemon falls behind":        daemonFallsBehind,
		"rules change":               rulesChange,
		"table cannot be read":       tableCannotBeRead,
		"several tables":             severalTables,
		"no filter":                  noFilter,
	} {
		t.Run(name, func(t *testing.T) {
			server := serverstest.Redis(t)
			test(prepare(newLeader(t, mysql, server.Client, server)), server)
		})
	}
	t.Run("rebuilds under writes on a cluster", func(t *testing.T) {
		cluster := serverstest.Cluster(t, 3, 0)
		rebuildsUnderWrites(prepare(newLeader(t, mysql, cluster.Client, cluster.Nodes...)), nil)
	})
}

func rebuildsUnderWrites(l *leader, _ *servers.Redis) {
	l.timing.maxAge = 0
	var seen atomic.Int64
	writing, stop := context.WithCancel(l.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	// New ids are negative, so they land behind the scan.
	writer.Go(func() {
		for n := int64(1); writing.Err() == nil; n++ {
			if _, err := l.Source.Exec("INSERT INTO shop.items (id) VALUES (?)", -n); err != nil || !l.send(strconv.FormatInt(-n, 10)) {
				l.Errorf("write %d failed: %v", n, err)
				return
			}
			seen.Store(n)
			time.Sleep(time.Millisecond)
		}
	})
	l.start()
	check := func() { l.expectPass(append(numbers("-", int(seen.Load())), "1", strconv.Itoa(initialRows))...) }
	l.eventually("three builds", func() bool { check(); return l.logged("built the filter") >= 3 && l.inForce() })
	l.expectPass(numbers("", initialRows)...)

	l.exec("DELETE FROM shop.items WHERE id = 2")
	l.eventually("the deleted row to be shed", func() bool { check(); return l.refused("2") != nil })
}

func commitNotYetVisible(l *leader, _ *servers.Redis) {
	tx, err := l.Source.Begin()
	l.must(err)
	_, err = tx.Exec("INSERT INTO shop.items (id) VALUES (0)")
	l.must(err)
	l.send("0")
	commit := sync.OnceValue(tx.Commit)
	l.Barrier = func(context.Context) error { return commit() }
	l.start()
	l.eventually("the filter", l.inForce)
	l.expectPass("0")
}

func widenedChange(l *leader, _ *servers.Redis) {
	l.start()
	l.eventually("the filter", l.inForce)
	for id := range 5 {
		// The later ones come while a build may be under way.
		l.exec("INSERT INTO shop.items (id) VALUES (%d)", -1-id)
		l.widen()
		l.expectPass(numbers("-", id+1)...)
		l.eventually("a build to begin", func() bool { return l.reader.DBSize(l.Context()).Val() > 0 })
	}
	l.eventually("the filter", l.inForce)
	l.expectPass(numbers("-", 5)...)
}

func redisLosesItOrIsOlder(l *leader, server *servers.Redis) {
	l.start()
	l.eventually("the filter", l.inForce)
	l.must(server.Client.FlushAll(l.Context()).Err())
	l.expectPass("1")
	l.eventually("the filter", l.inForce)

	l.must(server.Client.Save(l.Context()).Err())
	l.exec("INSERT INTO shop.items (id) VALUES (0)")
	l.send("0")
	server.Kill()
	l.must(server.Start())
	l.eventually("the filter", func() bool { l.expectPass("0"); return l.inForce() })
	l.expectPass("0")
}

func leaderDiedInMidBuild(l *leader, _ *servers.Redis) {
	// The dead leader's filter and its half-done rebuild hold none of the rows.
	filter := bloom.Filter{Name: "f", Capacity: 100}
	live, err := filter.BeginBuild(l.Context(), l.reader)
	l.must(err)
	l.must(live.Enforce(l.Context(), time.Hour))
	half, err := filter.BeginBuild(l.Context(), l.reader)
	l.must(err)

	l.behind.Store(true)
	stop := l.start()
	l.eventually("the old filter to go", func() bool { return !l.inForce() })
	l.behind.Store(false)
	l.eventually("a filter of the new leader's", func() bool { return l.logged("built the filter") > 0 && l.inForce() })
	if err := half.Enforce(l.Context(), time.Hour); !errors.Is(err, bloom.ErrBuildLost) {
		l.Errorf("the old leader woke and enforced its build: %v", err)
	}
	l.expectPass(numbers("", initialRows)...)
	if stop(); l.inForce() {
		l.Error("the filter is in force with no leader")
	}
}

func daemonFallsBehind(l *leader, _ *servers.Redis) {
	l.timing.ttl = 500 * time.Millisecond
	l.start()
	l.eventually("the filter", l.inForce)
	l.behind.Store(true)
	l.eventually("the filter to lapse", func() bool { return !l.inForce() })
	l.exec("INSERT INTO shop.items (id) VALUES (0)")
	l.send("0")
	l.behind.Store(false)
	l.eventually("the filter", l.inForce)
	l.expectPass("0")
}

func rulesChange(l *leader, _ *servers.Redis) {
	size := func() int64 { return l.reader.StrLen(l.Context(), bloom.Key("f")).Val() }
	l.start()
	l.eventually("the filter", l.inForce)
	before := size()
	l.load(ruleFor("shop.items", "{id}", 40_000))
	l.eventually("a larger filter", func() bool { l.expectPass("1"); return size() > before })

	l.load(ruleFor("shop.items", "{sku}", initialRows-1))
	l.eventually("a filter of the new value", func() bool { return l.refused("1") != nil })
	l.expectPass(numbers("sku", initialRows)...)
	l.eventually("advice", func() bool { return l.logged("raise capacity") > 0 })

	l.load(`rules: [{table: shop.items, keys: ["item:{id}"]}]`)
	l.eventually("the filter to go", func() bool { return l.reader.DBSize(l.Context()).Val() == 0 })
}

func tableCannotBeRead(l *leader, _ *servers.Redis) {
	l.exec("ALTER TABLE shop.items RENAME COLUMN id TO gone")
	l.start()
	l.eventually("two failures", func() bool { return l.logged("cannot build") >= 2 })
	l.expectPass("1")
	l.exec("ALTER TABLE shop.items RENAME COLUMN gone TO id")
	l.eventually("the filter", l.inForce)
	l.expectPass("1")
}

func severalTables(l *leader, _ *servers.Redis) {
	l.exec("CREATE TABLE shop.part_a (id INT PRIMARY KEY) SELECT 1 AS id; CREATE TABLE shop.part_b (id INT) SELECT 2 AS id")
	l.load(ruleFor("shop.part_{part}", "{part}:{id}", 100))
	l.start()
	l.eventually("the filter", l.inForce)
	if refused := l.refused("a:1", "b:2", "a:2"); len(refused) != 1 || refused[0] != "a:2" {
		l.Errorf("refused %q", refused)
	}
}

// Any use of the source or the callbacks would panic.
func noFilter(l *leader, _ *servers.Redis) {
	l.load(`rules: [{table: shop.items, keys: ["item:{id}"]}]`)
	l.Source, l.Barrier, l.CaughtUp = nil, nil, nil
	ctx, cancel := context.WithTimeout(l.Context(), 2*rulesPoll)
	defer cancel()
	l.must(run(ctx, l.Config, l.timing))
	if n := l.reader.DBSize(l.Context()).Val(); n != 0 {
		l.Errorf("%d keys were made", n)
	}
}
