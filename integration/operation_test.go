package integration

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"invalidator/integration/rig"
	"invalidator/internal/state"
)

func testIdle(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable)
	r.Rules(bookRules)
	d := r.Start()
	r.SQL("INSERT INTO books(id) VALUES (1)")
	d.Settle()
	r.SQL("FLUSH BINARY LOGS; FLUSH BINARY LOGS")
	newest := binlogEnd(t, r)[0]
	eventually(t, "the checkpoint to reach the newest file", func() bool {
		var checkpoint state.Checkpoint
		must(t, json.Unmarshal([]byte(column(t, r, "SELECT checkpoint FROM invalidator.checkpoints")[0]), &checkpoint))
		return checkpoint.Resume.File == newest
	})
	// The daemon reads its own checkpoint in the binlog, which must not lead to another.
	const quiet = 3 * time.Second
	end, since := binlogEnd(t, r), time.Now()
	eventually(t, "the binlog to stop growing", func() bool {
		if now := binlogEnd(t, r); now != end {
			end, since = now, time.Now()
		}
		return time.Since(since) > quiet
	})
}

func testAlerts(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable + "CREATE TABLE quotas(id INT); CREATE TABLE loans(id INT, reader INT)")
	r.Rules(`rules:
  - {name: book, table: shop.books, keys: ["book:{id}"]}
  - {name: quota, table: shop.quotas, keys: ["quota:{id}"], sweep: false}
  - {name: loan, table: shop.loans, keys: ["loans:{reader}"]}`)
	r.Cache("quota:1")
	d := r.Start()
	r.SQL("TRUNCATE quotas; ALTER TABLE loans DROP reader; DROP TABLE books")
	wantAlerts := func() {
		t.Helper()
		d.Settle()
		awaitMetric(t, d, "sweeps_owed", 1, `rule="quota"`)
		awaitMetric(t, d, "sweeps_owed", 1)
		awaitMetric(t, d, "rules_broken", 1, `rule="loan"`)
		awaitMetric(t, d, "rules_broken", 1, `rule="book"`)
		awaitMetric(t, d, "rules_broken", 2)
	}
	wantAlerts()
	d.Kill()
	d = r.Start()
	wantAlerts()
	r.Kept("quota:1")

	r.SQL(booksTable + "ALTER TABLE loans ADD reader INT")
	awaitMetric(t, d, "rules_broken", 0)
}

func testFailingLookup(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable + "CREATE TABLE loans(book INT, reader INT); INSERT INTO loans VALUES (1, 7), (2, 8)")
	r.Rules(`rules: [{name: book, table: shop.books, lookup: "SELECT reader FROM loans WHERE book = :id", keys: ["book:{id}", "reader:{reader}"]}]`)
	r.Cache("book:1", "book:3", "reader:7", "reader:8")
	d := r.Start()
	r.SQL("RENAME TABLE loans TO away; INSERT INTO books(id) VALUES (1)")
	eventually(t, "the lookup to fail", func() bool { return d.Metric("invalidator_lookup_failures_total", `rule="book"`) > 0 })
	r.SQL("INSERT INTO books(id) VALUES (3)")
	r.Gone("book:1", "book:3")

	// The lookup is owed across a restart, at which it still cannot run.
	d.Stop()
	d = r.Start()
	r.Kept("reader:7")
	r.SQL("RENAME TABLE away TO loans")
	r.Gone("reader:7")
	d.Settle()
	r.Kept("reader:8")
}

func testDryRun(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable)
	r.Rules(`rules:
  - {table: shop.books, keys: ["book:{id}", {incr: generation}], filter: {name: books, value: "{id}"}}
  - {table: shop.books, keys: ["token:{id}"], secret: true}`)
	r.Cache("book:1")
	before := binlogEnd(t, r)
	d := r.Start("--dry-run")
	if after := binlogEnd(t, r); after != before {
		t.Errorf("starting moved the binlog from %v to %v", before, after)
	}
	r.SQL("INSERT INTO books(id) VALUES (1); TRUNCATE books")
	before = binlogEnd(t, r)
	awaitOutput(t, d, "book:*")
	d.Stop()

	if printed := d.Stdout(); !strings.Contains(printed, "UNLINK book:1") || strings.Contains(printed, "token:1") {
		t.Errorf("want book:1 printed and the secret key masked; got:\n%s", printed)
	}
	if after := binlogEnd(t, r); after != before || slices.Contains(column(t, r, "SHOW DATABASES"), state.Database) {
		t.Error("the dry run wrote to MySQL")
	}
	if keys := r.Redis.Client.Keys(t.Context(), "*").Val(); !slices.Equal(keys, []string{"book:1"}) {
		t.Errorf("Redis holds %q; want only book:1", keys)
	}
}
