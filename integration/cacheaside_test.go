package integration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"invalidator/cacheaside"
	"invalidator/cacheaside/bloom"
	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// library is an application that reads books through cacheaside, beside the daemon.
type library struct {
	*rig.Rig
	t      *testing.T
	client redis.UniversalClient
	daemon *rig.Daemon
	loads  atomic.Int64
}

func TestCacheAside(t *testing.T) {
	t.Parallel()
	run := sharing(t, servers.MySQL84)
	run("standalone", func(t *testing.T, r *rig.Rig) { testLibrary(t, r, r.Redis.Client) })
	run("cluster", func(t *testing.T, r *rig.Rig) {
		cluster := serverstest.Cluster(t, 3, 0)
		rig.GrantRedis(t, cluster.Nodes...)
		r.RedisURL = rig.AsDaemon(cluster.URL())
		testLibrary(t, r, cluster.Client)
	})
}

func testLibrary(t *testing.T, r *rig.Rig, client redis.UniversalClient) {
	r.SQL(booksTable + "INSERT INTO books(id) VALUES (1), (2), (3)")
	r.Rules(`rules:
  - table: shop.books
    keys: ["book:{id}", "plain:{id}", {publish: evict, message: "book:{id}"}]
    filter: {name: books, value: "{id}", capacity: 10000}`)
	l := &library{Rig: r, t: t, client: client, daemon: r.Start()}
	l.stalledReader()
	l.missingRow()
	l.localTier()
	l.filter()
}

func (l *library) open(options cacheaside.Options) *cacheaside.Cache {
	options.RedisTimeout, options.Lease, options.LocalTTL = time.Minute, time.Minute, time.Hour
	cache := cacheaside.New(l.client, options)
	l.t.Cleanup(cache.Close)
	return cache
}

func (l *library) load(ctx context.Context, id int) (version []byte, err error) {
	l.loads.Add(1)
	err = l.MySQL.DB.QueryRowContext(ctx, fmt.Sprint("SELECT version FROM shop.books WHERE id = ", id)).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return nil, cacheaside.ErrNotFound
	}
	return version, err
}

// read returns a book's version, or "none".
func (l *library) read(cache *cacheaside.Cache, id int) string {
	version, err := cache.Get(l.t.Context(), fmt.Sprint("book:", id), func(ctx context.Context) ([]byte, error) { return l.load(ctx, id) })
	if errors.Is(err, cacheaside.ErrNotFound) {
		return "none"
	}
	must(l.t, err)
	return string(version)
}

func (l *library) want(cache *cacheaside.Cache, id int, version string) {
	l.t.Helper()
	if got := l.read(cache, id); got != version {
		l.t.Fatalf("book %d has version %s; want %s", id, got, version)
	}
}

func (l *library) write(statements string) {
	l.t.Helper()
	l.SQL(statements)
	l.daemon.Settle()
}

// stalledReader stores an old row after both deletes, which no delay can cover.
func (l *library) stalledReader() {
	ctx, cache := l.t.Context(), l.open(cacheaside.Options{})
	loaded, resume := make(chan []byte), make(chan struct{})
	var reader errgroup.Group
	reader.Go(func() error {
		_, err := cache.Get(ctx, "book:1", func(ctx context.Context) ([]byte, error) {
			version, err := l.load(ctx, 1)
			loaded <- version
			<-resume
			return version, err
		})
		return err
	})
	old := <-loaded
	l.write("UPDATE books SET version = 1 WHERE id = 1")
	close(resume)
	must(l.t, reader.Wait())
	must(l.t, l.client.Set(ctx, "plain:1", old, 0).Err())

	l.daemon.Settle()
	l.want(cache, 1, "1")
	if plain := l.client.Get(ctx, "plain:1").Val(); plain != "0" {
		l.t.Errorf("a plain SET at the same moment left %q; want the stale 0", plain)
	}
}

func (l *library) missingRow() {
	cache, before := l.open(cacheaside.Options{NotFoundTTL: time.Hour}), l.loads.Load()
	l.want(cache, 4, "none")
	l.want(cache, 4, "none")
	if loads := l.loads.Load() - before; loads != 1 {
		l.t.Errorf("a missing row was loaded %d times", loads)
	}
	l.write("INSERT INTO books(id) VALUES (4)")
	l.want(cache, 4, "0")
}

func (l *library) localTier() {
	cache := l.open(cacheaside.Options{LocalChannel: "evict"})
	for version, format := range []string{"ROW", "STATEMENT"} {
		// Only the in-process tier can answer without a load once Redis lacks the key.
		eventually(l.t, "the in-process tier to hold the book", func() bool {
			l.read(cache, 2)
			must(l.t, l.client.Unlink(l.t.Context(), "book:2").Err())
			before := l.loads.Load()
			l.read(cache, 2)
			return l.loads.Load() == before
		})
		l.write("SET binlog_format = " + format + "; UPDATE books SET version = version + 1 WHERE id = 2")
		eventually(l.t, "an eviction in format "+format, func() bool { return l.read(cache, 2) == fmt.Sprint(version+1) })
	}
}

func (l *library) filter() {
	cache := l.open(cacheaside.Options{Filter: func(key string) (string, string) { return "books", strings.TrimPrefix(key, "book:") }})
	absent := 1_000_000
	awaitFilter := func() {
		l.t.Helper()
		eventually(l.t, "the filter to refuse an absent book", func() bool {
			before := l.loads.Load()
			absent++
			return l.read(cache, absent) == "none" && l.loads.Load() == before
		})
	}
	awaitFilter()
	before := l.loads.Load()
	for id := range 300 {
		l.want(cache, 2_000_000+id, "none")
	}
	if loads := l.loads.Load() - before; loads > 3 {
		l.t.Errorf("%d of 300 absent books reached MySQL", loads)
	}

	id := 100
	insert := func(settings string) {
		l.t.Helper()
		id++
		l.write(fmt.Sprintf("%sINSERT INTO books(id) VALUES (%d)", settings, id))
		l.want(cache, id, "0")
	}
	insert("")
	insert("SET binlog_format = STATEMENT; ")
	insert("")
	awaitFilter()
	must(l.t, l.client.Unlink(l.t.Context(), bloom.Key("books")).Err())
	insert("")
	awaitFilter()
	for known := 101; known <= id; known++ {
		must(l.t, l.client.Unlink(l.t.Context(), fmt.Sprint("book:", known)).Err())
		l.want(cache, known, "0")
	}
}
