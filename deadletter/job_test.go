package deadletter

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"

	"invalidator/retry"
	"invalidator/retry/retrytest"
)

func testQueue(f *fixture) {
	keys := append(retrytest.OddKeys(), retrytest.Keys("k", 6000)...)
	f.run(8)
	waiting := retrytest.Waiting(f.cache.Stale("waiting"))
	f.enqueue(waiting)
	f.enqueue(f.cache.Stale(keys...))
	await(f.t, "only the waiting task", func() bool { return f.Backlog() == retry.Backlog{Tasks: 1, Oldest: waiting.ChangedAt.UTC()} })
	if f.cache.Holds(keys...) != 0 || f.cache.Holds("waiting") != 1 {
		f.t.Fatal("the wrong keys are left")
	}

	f.cache.Link.Cut()
	f.enqueue(f.cache.Stale("fails"))
	await(f.t, "the cache to be down", func() bool { return f.cache.Set.Get("main").Health().Down })
	f.cache.Link.Restore()
	f.awaitNoRetries()
	if f.cache.Holds("waiting", "fails") != 0 || f.rows() != 0 {
		f.t.Errorf("%d keys and %d rows are left", f.cache.Holds("waiting", "fails"), f.rows())
	}
}

// flakyTopic fails its first call, and counts the keys of the later ones.
type flakyTopic struct{ calls, keys atomic.Int64 }

func (t *flakyTopic) PublishLetters(_ context.Context, letters []retry.Task) error {
	if t.calls.Add(1) == 1 {
		return errors.New("no broker")
	}
	for _, letter := range letters {
		t.keys.Add(int64(letter.Work.Len()))
	}
	return nil
}

func testOutage(f *fixture) {
	var topic flakyTopic
	f.CopyTo(&topic)
	keys := retrytest.Keys("k", 50)
	for _, key := range keys {
		f.enqueue(f.cache.Stale(key))
	}
	f.cache.Link.Cut()
	f.run(2)
	f.awaitNoRetries()
	letters := f.list(Filter{})
	if len(letters) == 0 || len(letters) > 10 || letters[0].Attempts != 2 || f.Letters().Tasks == 0 {
		f.t.Fatalf("%d keys made %d letters, counted as %d", len(keys), len(letters), f.Letters().Tasks)
	}
	await(f.t, "the letters on the topic", func() bool { return topic.keys.Load() == int64(len(keys)) })

	f.cache.Link.Restore()
	await(f.t, "no letters", func() bool { return f.Letters() == retry.Backlog{} })
	if status := f.get(letters[0].ID).Status; status != Resolved || f.cache.Holds(keys...) != 0 {
		f.t.Errorf("the letter is %s, with %d keys left", status, f.cache.Holds(keys...))
	}
}

func testStateDown(f *fixture) {
	f.enqueue(f.cache.Stale("k"))
	f.link.Cut()
	if f.Enqueue(f.t.Context(), []retry.Task{retrytest.Task("lost")}) == nil {
		f.t.Error("Enqueue succeeded with no database")
	}
	f.run(8)
	await(f.t, "the job to find no database", func() bool { return f.Letters().Tasks == 0 })
	if f.Backlog().Tasks != 1 {
		f.t.Errorf("got the backlog %+v", f.Backlog())
	}
	f.link.Restore()
	f.cache.AwaitGone("k")
	f.awaitNoRetries()
}

// testSilence runs alone, since it watches the server's binlog.
func testSilence(f *fixture) {
	binlogBytes := func() (total int64) {
		check(f.t, NewTable(f.mysql.DB, "", nil).query(f.t.Context(), "SHOW BINARY LOGS", nil, func(rows *sql.Rows) error {
			columns, err := rows.Columns()
			var size int64
			targets := []any{new(string), &size, new(string)}
			err = errors.Join(err, rows.Scan(targets[:len(columns)]...))
			total += size
			return err
		}))
		return total
	}
	f.bury(f.cache.Stale("x"))
	before := binlogBytes()
	r := f.cache.Retrier(8)
	stop := retrytest.Background(f.t, func(ctx context.Context) error { return f.Run(ctx, r) })
	outcome, err := f.replay(f.t.Context(), r, withStatus(Dead), changed, func(Outcome) {})
	check(f.t, err)
	f.awaitNoRetries()
	stop()
	if grown := binlogBytes() - before; grown != 0 || outcome.Failed != 1 {
		f.t.Errorf("a round with %+v wrote %d bytes", outcome, grown)
	}
}

func testPrune(f *fixture) {
	letters := f.bury(retrytest.Task("old"), retrytest.Task("recent"), retrytest.Task("x"))
	f.replayAll()
	_, err := f.mysql.DB.Exec("UPDATE invalidator.retries SET closed_at = closed_at - INTERVAL 25 HOUR WHERE name = ? AND id = ?", f.name, letters[0].ID)
	check(f.t, err)
	f.run(8)
	await(f.t, "the old letter to go", func() bool { return f.rows() == 4 })
	if f.get(letters[1].ID).Status != Resolved || f.get(letters[2].ID).Status != Dead {
		f.t.Error("the others changed")
	}
}
