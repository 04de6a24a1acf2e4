package deadletter

import (
	"slices"
	"strings"
	"time"

	"invalidator/retry"
	"invalidator/retry/retrytest"
)

func testNeverMade(f *fixture) {
	counts, err := f.Count(f.t.Context())
	check(f.t, err)
	if counts != (Counts{}) || len(f.list(Filter{})) != 0 || f.replayAll() != (Outcome{}) {
		f.t.Errorf("got %+v", counts)
	}
}

func testFilters(f *fixture) {
	plain, old, other := retrytest.Task("plain"), retrytest.Task("old"), retrytest.Task("other")
	old.ChangedAt, old.LastError = old.ChangedAt.Add(-2*time.Hour), "100% NOPERM é"
	other.Work.Rule, other.Work.Cache = "Product", "eu"
	letters := f.bury(plain, old, other)
	f.enqueue(retrytest.Task("no letter yet"))
	for _, c := range []struct {
		filter Filter
		want   string
	}{
		{Filter{}, "old other plain"},
		{Filter{IDs: []string{letters[0].ID, "' OR 1"}}, "plain"},
		{Filter{Rule: "product"}, "old plain"},
		{Filter{Cache: "eu"}, "other"},
		{Filter{Error: "noperm É"}, "old"},
		{Filter{Error: "%"}, "old"},
		{Filter{OlderThan: time.Hour}, "old"},
		{Filter{NewerThan: time.Hour, Rule: "product"}, "plain"},
	} {
		var got []string
		for _, letter := range f.list(c.filter) {
			got = append(got, letter.Work.Keys.At(0))
		}
		if slices.Sort(got); strings.Join(got, " ") != c.want {
			f.t.Errorf("%+v: got %q, want %q", c.filter, got, c.want)
		}
	}

	dropped, err := f.Drop(f.t.Context(), Filter{Rule: "product"}, func(int64) {})
	check(f.t, err)
	check(f.t, f.Add(f.t.Context(), letters)) // as when Kafka delivers them again
	counts, err := f.Count(f.t.Context())
	check(f.t, err)
	if dropped != 2 || counts.Letters.Tasks != 1 || counts.Retries.Tasks != 1 || !counts.Letters.Oldest.Equal(other.ChangedAt) {
		f.t.Errorf("dropped %d, which left %+v", dropped, counts)
	}
}

func testReplay(f *fixture) {
	id := f.bury(f.cache.Stale("good", "x"), f.cache.Stale("also good"))[0].ID
	if got := f.replayAll(); got.Resolved != 1 || got.Failed != 1 || f.cache.Holds("good", "also good") != 0 {
		f.t.Fatalf("got %+v", got)
	}
	if letter := f.get(id); letter.Work.Len() != 1 || letter.Attempts != 1 || letter.Status != Dead || !strings.Contains(letter.LastError, "NOPERM") {
		f.t.Errorf("got %+v", letter)
	}
	f.cache.Allow()
	if got := f.replayAll(); got != (Outcome{Resolved: 1}) || f.cache.Holds("x") != 0 {
		f.t.Errorf("got %+v", got)
	}
	if got := f.replayAll(); got != (Outcome{}) {
		f.t.Errorf("a repeat gave %+v", got)
	}
}

func testTwin(f *fixture) {
	id := f.bury(f.cache.Stale("good", "x"))[0].ID
	failAgain := func(_, failed []retry.Task) []retry.Task {
		f.bury(f.cache.Stale("good", "x"))
		return failed
	}
	// The first replay would cut the letter down to x, and the second resolve it.
	for range 2 {
		_, err := f.replay(f.t.Context(), f.cache.Retrier(8), withStatus(Dead), failAgain, func(Outcome) {})
		check(f.t, err)
		if letter := f.get(id); letter.Status != Dead || letter.Work.Len() != 2 {
			f.t.Fatalf("after a failure during its replay, the letter is %+v", letter)
		}
		f.cache.Allow()
	}
	if got := f.replayAll(); got != (Outcome{Resolved: 1}) || f.cache.Holds("good", "x") != 0 || len(f.list(Filter{})) != 0 {
		f.t.Errorf("got %+v", got)
	}
}

func testUnreadable(f *fixture) {
	for id, data := range map[string]string{"binary": "\xff\x00", "empty": ""} {
		letter := retry.Decode([]byte(data))
		letter.ID, letter.Dead, letter.TriedAt, letter.Due = id, true, time.Now(), time.Now()
		check(f.t, f.Add(f.t.Context(), []retry.Task{letter}))
		if f.replayAll().Resolved != 0 || f.get(id).Unreadable == nil || string(f.get(id).Unreadable) != data {
			f.t.Errorf("got %+v", f.get(id))
		}
	}
}

// testPages replays beside the job, as the command does beside a daemon.
func testPages(f *fixture) {
	var tasks []retry.Task
	keys := retrytest.Keys("k", 2*pageRows+1)
	for _, key := range keys {
		tasks = append(tasks, retrytest.Task(key))
	}
	f.cache.Stale(keys...)
	want := ids(f.bury(tasks...))
	if slices.Sort(want); !slices.Equal(ids(tasksOf(f.list(Filter{}))), want) {
		f.t.Error("the pages do not add up to the letters in order")
	}
	f.run(8)
	if got := f.replayAll(); got.Failed != 0 || len(f.list(Filter{})) != 0 || f.cache.Holds(keys...) != 0 {
		f.t.Errorf("got %+v", got)
	}
}
