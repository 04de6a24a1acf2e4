package retry_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"invalidator/mapping"
	"invalidator/retry"
	"invalidator/retry/retrytest"
)

func TestPack(t *testing.T) {
	keys := retrytest.Keys("k", 7000)
	var tasks []retry.Task
	for _, key := range keys {
		tasks = append(tasks, retrytest.Task(key))
	}
	tasks[9].ChangedAt, tasks[9].Origin = time.Unix(1e9, 0), "oldest"
	tasks[3].Work.Sweeps = []mapping.Sweep{{Form: mapping.Unlink, Key: mapping.Literal("s")}}
	other := retrytest.Task("k0")
	other.Work.Cache = "other"

	packed := retry.Pack(append(tasks, other, retrytest.Task()))
	var sizes []int
	ids := map[string]bool{}
	for _, task := range packed {
		sizes, ids[task.ID] = append(sizes, task.Work.Len()), true
	}
	if !slices.Equal(sizes, []int{5000, 2000, 1, 1}) || len(ids) != 4 || packed[1].Origin != "oldest" || packed[3].Work.Cache != "other" {
		t.Errorf("got sizes %v with IDs %v", sizes, ids)
	}
	if again := retry.Pack(packed[:1]); again[0].ID != packed[0].ID {
		t.Error("a task that was neither split nor merged lost its ID")
	}
}

const storedMessage = `{"version":1,"id":"abc123","origin":"binlog.000007:912","changed_at":"2025-03-01T10:00:00Z","attempts":2,` +
	`"tried_at":"2025-03-01T10:00:03Z","due_at":"2025-03-01T10:00:07Z","last_error":"timeout",` +
	`"work":{"rule":"product","cache":"main","keys":["product:7",{"base64":"/wE="}]}}`

func TestStoredMessage(t *testing.T) {
	task := retry.Decode([]byte(storedMessage))
	encoded, err := task.Encode()
	check(t, err)
	if string(encoded) != storedMessage || task.Work.Keys.At(1) != "\xff\x01" {
		t.Errorf("got %s", encoded)
	}
	if late := retry.Decode([]byte(strings.Replace(storedMessage, `"due_at":"2025`, `"due_at":"9025`, 1))); late.Due.After(time.Now()) {
		t.Errorf("a wrong clock put the task off until %v", late.Due)
	}
}

func TestUnreadableMessage(t *testing.T) {
	for data, want := range map[string]string{
		``:                              "unexpected end",
		`{"work":{"keys":["k"]}}`:       "no version",
		`{"version":1}`:                 "no work",
		`{"version":2,"work":"packed"}`: "newer release",
		`{"version":1,"work":{"k":1}}`:  "unknown field",
	} {
		if task := retry.Decode([]byte(data)); task.Unreadable == nil || string(task.Unreadable) != data || !strings.Contains(task.LastError, want) {
			t.Errorf("%s: got %+v, want %q", data, task, want)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(storedMessage))
	f.Add([]byte(`{"version":1,"work":{"ops":[{"form":"tag","key":"t"}],"sweeps":[{"form":"unlink","key":["p:",{"shape":"integer"}]}]}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		task := retry.Decode(data)
		encoded, err := task.Encode()
		check(t, err)
		if again := retry.Decode(encoded); !slices.Equal(slices.Collect(again.Work.Commands()), slices.Collect(task.Work.Commands())) {
			t.Errorf("%s came back as %+v", encoded, again)
		}
	})
}

func TestTallyIsNeverZeroTooSoon(t *testing.T) {
	var tally retry.Tally
	expect := func(when string, want int64) {
		t.Helper()
		if got := tally.Backlog().Tasks; got != want {
			t.Errorf("%s: got %d, want %d", when, got, want)
		}
	}
	empty := func() (retry.Backlog, error) { return retry.Backlog{}, nil }
	two := []retry.Task{retrytest.Task("a"), retrytest.Task("b")}

	expect("before a count", 1)
	check(t, tally.Recount(func() (retry.Backlog, error) {
		return retry.Backlog{}, tally.Add(two, func() error {
			expect("during a write", 2)
			return nil
		})
	}))
	expect("after a count that began before the write", 2)
	_ = tally.Recount(func() (retry.Backlog, error) { return retry.Backlog{}, errors.New("down") })
	expect("after a failed count", 2)
	check(t, tally.Recount(empty))
	_ = tally.Add(two, func() error { return errors.New("down") })
	expect("after a count and a failed write", 0)
}
