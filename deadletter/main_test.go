package deadletter

import (
	"context"
	"crypto/rand"
	"flag"
	"log"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"invalidator/internal/mysqlconn"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/internal/state"
	"invalidator/retry"
	"invalidator/retry/retrytest"
)

var check, await = serverstest.Must, serverstest.Await

func TestMain(m *testing.M) {
	// The tests spend their time waiting, so more of them than cores can run at once.
	if err := flag.Set("test.parallel", "16"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// fixture is one source's part of the table, reached through a link that can be cut.
type fixture struct {
	*Table
	t     *testing.T
	mysql *servers.MySQL
	link  *servers.Proxy
	cache *retrytest.Cache
}

func newFixture(t *testing.T, m *servers.MySQL) *fixture {
	link := serverstest.Proxy(t, m.Addr)
	server, err := mysqlconn.Open("mysql://keeper:secret@"+link.Addr, zap.NewNop())
	check(t, err)
	t.Cleanup(func() { server.Close() })
	return &fixture{NewTable(server.DB, rand.Text(), zaptest.NewLogger(t)), t, m, link, retrytest.NewCache(t)}
}

func TestTable(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			m := serverstest.MySQL(t, flavor)
			_, err := m.DB.Exec("CREATE USER keeper IDENTIFIED BY 'secret'; GRANT " + state.Grant + " TO keeper")
			check(t, err)
			t.Run("never made", func(t *testing.T) { testNeverMade(newFixture(t, m)) })
			check(t, state.Migrate(t.Context(), m.DB))
			t.Run("silent when nothing changes", func(t *testing.T) { testSilence(newFixture(t, m)) })
			for name, test := range map[string]func(*fixture){
				"queue": testQueue, "outage": testOutage, "state database down": testStateDown, "filters": testFilters,
				"replay": testReplay, "twin": testTwin, "unreadable": testUnreadable, "pages": testPages, "prune": testPrune,
			} {
				t.Run(name, func(t *testing.T) {
					t.Parallel()
					test(newFixture(t, m))
				})
			}
		})
	}
}

func (f *fixture) run(attempts int) {
	r := f.cache.Retrier(attempts)
	retrytest.Background(f.t, func(ctx context.Context) error { return f.Run(ctx, r) })
}

func (f *fixture) enqueue(tasks ...retry.Task) { check(f.t, f.Enqueue(f.t.Context(), tasks)) }

// bury stores each task as a letter, and returns them.
func (f *fixture) bury(tasks ...retry.Task) (letters []retry.Task) {
	for _, task := range tasks {
		task.Dead = true
		letters = append(letters, retry.Pack([]retry.Task{task})...)
	}
	check(f.t, f.Add(f.t.Context(), letters))
	return letters
}

func (f *fixture) list(filter Filter) (letters []Letter) {
	for page, err := range f.List(f.t.Context(), filter) {
		check(f.t, err)
		letters = append(letters, page...)
	}
	return letters
}

func (f *fixture) get(id string) Letter {
	letter, err := f.Get(f.t.Context(), id)
	check(f.t, err)
	return letter
}

func (f *fixture) replayAll() Outcome {
	outcome, err := f.Replay(f.t.Context(), f.cache.Retrier(8), Filter{}, func(Outcome) {})
	check(f.t, err)
	return outcome
}

// rows counts this source's rows in both tables.
func (f *fixture) rows() (n int) {
	check(f.t, f.mysql.DB.QueryRow(`SELECT (SELECT COUNT(*) FROM invalidator.retries WHERE name = ?) +
		(SELECT COUNT(*) FROM invalidator.retry_work WHERE name = ?)`, f.name, f.name).Scan(&n))
	return n
}

func (f *fixture) awaitNoRetries() {
	f.t.Helper()
	await(f.t, "an empty backlog", func() bool { return f.Backlog() == retry.Backlog{} })
}
