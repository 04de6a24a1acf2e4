package faults

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/segmentio/kafka-go"

	"invalidator/integration/rig"
	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

const outageRows = 50_000

// changeAll writes every row, a thousand to a transaction.
func changeAll(r *rig.Rig, from, to int) {
	var statements strings.Builder
	for ; from < to; from += 1000 {
		statements.WriteString(update(from, from+1000))
	}
	r.SQL(statements.String())
}

func letters(t *testing.T, r *rig.Rig, args ...string) (listed []json.RawMessage) {
	t.Helper()
	stdout, stderr, code := r.RunCommand(append([]string{"deadletter", "list", "--json"}, args...)...)
	if err := json.Unmarshal([]byte(stdout), &listed); err != nil || code != 0 {
		t.Fatalf("deadletter list: exit code %d, %v\n%s", code, err, stderr)
	}
	return listed
}

// provoke repeats a write until a metric moves. While a busy broker misses a
// deadline, failed deletes become a replay and pass Kafka by.
func provoke(t *testing.T, r *rig.Rig, d *rig.Daemon, metric, write string) {
	t.Helper()
	eventually(t, "a change in "+metric, func() bool {
		r.SQL(write)
		return d.Metric("invalidator_"+metric) > 0
	})
}

func TestOutages(t *testing.T) {
	t.Parallel()
	broker := serverstest.Kafka(t, servers.KafkaOptions{})
	nowhere := serverstest.Proxy(t, broker.Addr)
	nowhere.Cut()
	withKafka := func(name string) []string { return []string{"--kafka", broker.Addr, "--name", name} }

	t.Run("group", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T){
			"redis, without kafka":   func(t *testing.T) { testRedisCutOff(t, "replays_pending") },
			"redis, with kafka":      func(t *testing.T) { testRedisCutOff(t, "retries_pending", withKafka("cut")...) },
			"redis and kafka":        func(t *testing.T) { testRedisCutOff(t, "replays_pending", "--kafka", nowhere.Addr) },
			"past every attempt":     func(t *testing.T) { testOutageOutlastsAttempts(t, withKafka("long")) },
			"refused, without kafka": func(t *testing.T) { testRefusedKey(t, "default") },
			"refused, with kafka":    func(t *testing.T) { testRefusedKey(t, "acl", "--kafka", broker.Addr) },
			"odd keys and messages":  func(t *testing.T) { testOddKeysAndMessages(t, broker.Addr) },
			"everything":             func(t *testing.T) { testEverythingDown(t, nowhere.Addr) },
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t)
			})
		}
	})
}

func testRedisCutOff(t *testing.T, owedMetric string, args ...string) {
	r := newShop(t, mariaDB, outageRows+1)
	link := through(t, &r.RedisURL, r.Redis.Addr)
	r.Cache(items(0, outageRows+1)...)
	d := r.Start(args...)
	link.Cut()
	changeAll(r, 0, outageRows/2)
	awaitRead(t, d, r.MySQL)
	awaitMetric(t, d, owedMetric, positive)
	file, offset, err := r.MySQL.BinlogPosition()
	must(t, err)
	eventually(t, "the checkpoint to pass the changes", func() bool {
		var checkpoint struct{ Resume struct{ File, Offset uint64 } }
		must(t, json.Unmarshal([]byte(storedCheckpoint(t, r.MySQL)), &checkpoint))
		r.SQL("INSERT INTO unwatched VALUES (0)")
		return checkpoint.Resume.File > file || checkpoint.Resume.Offset >= offset
	})
	d.Kill()
	changeAll(r, outageRows/2, outageRows)
	d = r.Start(args...)
	awaitRead(t, d, r.MySQL)

	link.Restore()
	r.Gone(items(0, outageRows)...)
	d.Settle()
	r.Kept(itemKey(outageRows))
}

func testOutageOutlastsAttempts(t *testing.T, args []string) {
	r := newShop(t, mariaDB, outageRows)
	link := through(t, &r.RedisURL, r.Redis.Addr)
	r.Cache(items(0, outageRows)...)
	d := r.Start(append(args, "--attempts", "1")...)
	d.Settle()
	link.Cut()
	changeAll(r, 0, outageRows)
	provoke(t, r, d, "dead_letters", update(0, 1))
	awaitRead(t, d, r.MySQL)
	awaitMetric(t, d, "second_deletes_pending", zero)
	awaitMetric(t, d, "retries_pending", zero)
	if count := len(letters(t, r, "--name", "long")); count == 0 || count > outageRows/100 {
		t.Errorf("%d rows made %d letters", outageRows, count)
	}

	link.Restore()
	r.Gone(items(0, outageRows)...)
	awaitMetric(t, d, "dead_letters", zero)
}

func testRefusedKey(t *testing.T, name string, args ...string) {
	r := newShop(t, mariaDB, 100)
	r.Cache(items(0, 100)...)
	allow := func(patterns ...string) {
		must(t, r.Redis.Client.ACLSetUser(t.Context(), rig.User, append([]string{"resetkeys", "~invalidator:*"}, patterns...)...).Err())
	}
	allow("~item:[0-68-9]", "~item:??")
	d := r.Start(append(args, "--attempts", "1", "--name", name)...)
	r.SQL(update(0, 100))
	r.Gone(slices.Concat(items(0, 7), items(8, 100))...)
	awaitMetric(t, d, "dead_letters", positive)
	d.Settle()
	d.Stop()
	listed := letters(t, r, "--name", name)
	if text := fmt.Sprintf("%s", listed); len(listed) != 1 || !strings.Contains(text, `"item:7"`) || strings.Contains(text, `"item:8"`) {
		t.Errorf("want one letter, for just the refused key; got %s", text)
	}

	r.Kept("item:7")
	allow("~*")
	if _, stderr, code := r.RunCommand("deadletter", "replay", "--all", "--name", name); code != 0 {
		t.Fatalf("replay: %s", stderr)
	}
	r.Gone("item:7")
	if left := letters(t, r, "--name", name); len(left) > 0 {
		t.Errorf("%d letters are left", len(left))
	}
}

func testOddKeysAndMessages(t *testing.T, broker string) {
	r := rig.New(t, servers.MariaDB)
	r.SQL("CREATE TABLE blobs(body LONGBLOB)")
	r.Rules(`rules: [{table: shop.blobs, keys: ["b:{body}"], sweep: false}]`)
	keys := []string{"b:\xff\x00\r\n\x1b", "b:" + strings.Repeat("\xfe", 1<<20)}
	r.Cache(keys...)
	link := through(t, &r.RedisURL, r.Redis.Addr)
	d := r.Start("--kafka", broker, "--name", "odd")
	d.Settle()
	link.Cut()

	writer := &kafka.Writer{Addr: kafka.TCP(broker), Topic: "invalidator.odd.retry", RequiredAcks: kafka.RequireAll, BatchSize: 1}
	defer writer.Close()
	eventually(t, "the topic", func() bool { return writer.WriteMessages(t.Context(), kafka.Message{Value: []byte("{\xff")}) == nil })
	r.SQL(fmt.Sprintf("INSERT INTO blobs VALUES (X'ff000d0a1b'), (REPEAT(X'fe', %d))", 1<<20))
	awaitMetric(t, d, "dead_letters", positive)
	provoke(t, r, d, "retries_total", "INSERT INTO blobs VALUES ('more')")

	link.Restore()
	r.Gone(keys...)
	d.Settle()
	if count := len(letters(t, r, "--name", "odd")); count != 1 {
		t.Errorf("there are %d letters; want that of the malformed message", count)
	}
}

func testEverythingDown(t *testing.T, broker string) {
	r := newShop(t, mariaDB, outageRows)
	state := serverstest.MySQL(t, servers.MariaDB)
	stateURL := state.URL()
	stateLink, redisLink := through(t, &stateURL, state.Addr), through(t, &r.RedisURL, r.Redis.Addr)
	args := []string{"--state", stateURL, "--kafka", broker}
	r.Cache(items(0, outageRows)...)
	d := r.Start(args...)
	d.Settle()
	stateLink.Cut()
	redisLink.Cut()
	checkpoint := storedCheckpoint(t, state)

	changeAll(r, 0, outageRows)
	awaitRead(t, d, r.MySQL)
	awaitMetric(t, d, "checkpoint_failures_total", positive)
	awaitMetric(t, d, "replays_pending", positive)
	awaitMetric(t, d, "second_deletes_pending", zero) // no keys are left in memory
	if storedCheckpoint(t, state) != checkpoint {
		t.Error("the checkpoint moved")
	}
	d.Kill()

	d = r.Launch(args...)
	stateLink.Restore()
	d.AwaitReady()
	redisLink.Restore()
	r.Gone(items(0, outageRows)...)
}
