package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"golang.org/x/sync/errgroup"

	"invalidator/integration/rig"
)

const reloaded = "reloaded the rules"

// reloadAfter makes a change and waits until the daemon has loaded its rules again.
func reloadAfter(t *testing.T, d *rig.Daemon, change func()) {
	t.Helper()
	before := strings.Count(d.Output(), reloaded)
	change()
	eventually(t, "a reload", func() bool { return strings.Count(d.Output(), reloaded) > before })
}

func testReload(t *testing.T, r *rig.Rig) {
	r.SQL(booksTable + "INSERT INTO books(id) VALUES (1)")
	folder := filepath.Dir(r.RulesFile)
	rulesFor := func(prefix string) []byte { return []byte(strings.Replace(bookRules, "book:", prefix+":", 1)) }
	// Kubernetes mounts rules.yaml -> ..data/rules.yaml, and replaces the link ..data.
	swapConfigMap := func(prefix string) {
		must(t, os.Mkdir(filepath.Join(folder, prefix), 0o700))
		must(t, os.WriteFile(filepath.Join(folder, prefix, "rules.yaml"), rulesFor(prefix), 0o600))
		must(t, os.Symlink(prefix, filepath.Join(folder, "..data_tmp")))
		must(t, os.Rename(filepath.Join(folder, "..data_tmp"), filepath.Join(folder, "..data")))
	}
	swapConfigMap("first")
	must(t, os.Symlink("..data/rules.yaml", r.RulesFile))
	d := r.Start()
	wantInForce := func(prefix, formerly string) {
		t.Helper()
		r.Cache(prefix+":1", formerly+":1")
		r.SQL("UPDATE books SET version = version + 1")
		r.Gone(prefix + ":1")
		d.Settle()
		r.Kept(formerly + ":1")
	}

	reloadAfter(t, d, func() { swapConfigMap("swapped") })
	wantInForce("swapped", "first")
	reloadAfter(t, d, func() { r.Rules(string(rulesFor("renamed"))) })
	wantInForce("renamed", "swapped")
	reloadAfter(t, d, func() { must(t, os.WriteFile(r.RulesFile, rulesFor("edited"), 0o600)) })
	wantInForce("edited", "renamed")

	r.Rules(`rules: [{table: shop.books, keys: ["shelved:{id}", "shelf:{shelf}"]}]`)
	awaitMetric(t, d, "rules_file_invalid", 1)
	wantInForce("edited", "shelved")
	// The file stays as it is, so only the signal can bring it into force.
	r.SQL("ALTER TABLE books ADD shelf INT FIRST")
	reloadAfter(t, d, func() { d.Signal(syscall.SIGHUP) })
	awaitMetric(t, d, "rules_file_invalid", 0)
	wantInForce("shelved", "edited")

	must(t, os.Remove(r.RulesFile))
	d.Signal(syscall.SIGHUP)
	awaitMetric(t, d, "rules_file_invalid", 1)
	wantInForce("shelved", "edited")
}

// testReloadUnderWrites keeps one key in every version of the rules, while
// the columns and tables that they need keep changing.
func testReloadUnderWrites(t *testing.T, r *rig.Rig) {
	const most = 20_000
	r.SQL(booksTable + "CREATE TABLE loans LIKE books")
	var keys []string
	for id := range most + 1 {
		keys = append(keys, fmt.Sprint("book:", id))
	}
	r.Cache(keys...)
	r.Rules(bookRules)
	d := r.Start()

	var written atomic.Int64
	var done atomic.Bool
	var writer errgroup.Group
	writer.Go(func() error {
		for ; !done.Load() && written.Load() < most; written.Add(1) {
			if _, err := r.MySQL.DB.Exec(fmt.Sprintf(
				"BEGIN; INSERT INTO shop.books VALUES (%d, %d); INSERT INTO shop.loans(id) VALUES (%[1]d); COMMIT", written.Load(), most)); err != nil {
				return err
			}
		}
		return nil
	})
	versions := []string{`rules: [{table: "shop.*s", keys: ["other:{version}"]}, {table: shop.books, keys: ["v:{version}", "book:{id}"]}]`, bookRules}
	for i := range 10 {
		before := written.Load()
		reloadAfter(t, d, func() {
			r.Rules(versions[i%2])
			d.Signal(syscall.SIGHUP)
		})
		eventually(t, "more writes", func() bool { return written.Load() >= min(before+50, most) })
	}
	done.Store(true)
	must(t, writer.Wait())
	d.Settle()
	r.Gone(keys[:written.Load()]...)
	r.Kept(keys[written.Load():]...)
}
