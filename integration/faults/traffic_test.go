package faults

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// longestPause is how long a reader may wait between its SELECT and its SET.
	longestPause = 200 * time.Millisecond
	// raceDelay is the daemon's --delay under traffic.
	raceDelay = time.Second
)

// storeInTime drops the SET of a reader that a busy machine has held up for
// nearly the delay, which the daemon makes no promise about.
const storeInTime = `local now = redis.call('TIME')
if now[1] * 1000 + now[2] / 1000 < tonumber(ARGV[2]) then redis.call('SET', KEYS[1], ARGV[1], 'NX') return 1 end
return 0`

// traffic is writers and cache-aside readers on shop.items. It moves through
// the rows in order, so that a later write seldom hides a missed delete.
type traffic struct {
	primary, reads *sql.DB
	cache          redis.Cmdable
	rows           int
	// width is the most rows in one write.
	width int
	seed  uint64

	next, written, fills atomic.Int64
	stop                 func()
}

func (tr *traffic) start(t *testing.T) *traffic {
	const writers, readers = 8, 4
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.Context()))
	var workers sync.WaitGroup
	for i := range uint64(writers + readers) {
		step, random := tr.race, rand.New(rand.NewPCG(tr.seed, i))
		if i >= writers {
			step = tr.reread
		}
		workers.Go(func() {
			for ctx.Err() == nil {
				step(random)
			}
		})
	}
	tr.stop = func() { cancel(); workers.Wait() }
	t.Cleanup(tr.stop)
	return tr
}

// race commits a write between a reader's SELECT and its SET.
func (tr *traffic) race(random *rand.Rand) {
	width := 1
	if random.IntN(2) == 0 {
		width += random.IntN(tr.width)
	}
	from := int(tr.next.Add(int64(width))-int64(width)) % tr.rows
	store := tr.load(from, from+width)
	if result, err := tr.primary.Exec(update(from, from+width)); err == nil {
		changed, _ := result.RowsAffected()
		tr.written.Add(changed)
	}
	store(random)
}

// reread fills keys of rows written a little earlier, which a replica may not show yet.
func (tr *traffic) reread(random *rand.Rand) {
	from := max(int(tr.next.Load())-random.IntN(100*tr.width), 0) % tr.rows
	tr.load(from, from+tr.width)(random)
}

// load reads rows, and returns the rest of a cache fill. Errors are the faults' doing, and skip the fill.
func (tr *traffic) load(from, to int) (store func(*rand.Rand)) {
	deadline := time.Now().Add(raceDelay * 9 / 10).UnixMilli()
	versions, _ := readVersions(tr.reads, from, to)
	return func(random *rand.Rand) {
		time.Sleep(time.Duration(random.Int64N(int64(longestPause))))
		pipe := tr.cache.Pipeline()
		for id, version := range versions {
			pipe.Eval(context.Background(), storeInTime, []string{itemKey(id)}, version, deadline)
		}
		replies, _ := pipe.Exec(context.Background())
		for _, reply := range replies {
			stored, _ := reply.(*redis.Cmd).Int64()
			tr.fills.Add(stored)
		}
	}
}

func readVersions(db *sql.DB, from, to int) (map[int]int, error) {
	rows, err := db.Query("SELECT id, version FROM shop.items WHERE id >= " + strconv.Itoa(from) + " AND id < " + strconv.Itoa(to))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	versions := map[int]int{}
	for rows.Next() {
		var id, version int
		if err := rows.Scan(&id, &version); err != nil {
			return nil, err
		}
		versions[id] = version
	}
	return versions, rows.Err()
}

// await returns once that many more rows have been written.
func (tr *traffic) await(t *testing.T, writes int) {
	t.Helper()
	goal := tr.written.Load() + int64(writes)
	eventually(t, "more writes", func() bool { return tr.written.Load() >= goal })
}

// compare counts the cached values, and those that differ from the primary's.
func (tr *traffic) compare(t *testing.T) (cached, stale int) {
	t.Helper()
	const page = 10_000
	for from := 0; from < min(tr.rows, int(tr.next.Load())+tr.width); from += page {
		versions, err := readVersions(tr.primary, from, from+page)
		must(t, err)
		pipe, values := tr.cache.Pipeline(), map[int]*redis.StringCmd{}
		for id := range versions {
			values[id] = pipe.Get(t.Context(), itemKey(id))
		}
		_, _ = pipe.Exec(t.Context())
		for id, value := range values {
			if version, err := value.Int(); !errors.Is(err, redis.Nil) {
				must(t, err)
				if cached++; version != versions[id] {
					stale++
				}
			}
		}
	}
	return cached, stale
}

// finish stops the traffic, lets the daemon settle and fails the test if anything is stale.
func (tr *traffic) finish(t *testing.T, settle func()) {
	t.Helper()
	tr.stop()
	settle()
	cached, stale := tr.compare(t)
	t.Logf("%d writes, %d fills, %d values left cached, %d stale", tr.written.Load(), tr.fills.Load(), cached, stale)
	if stale > 0 || tr.fills.Load() == 0 {
		t.Fail()
	}
}
