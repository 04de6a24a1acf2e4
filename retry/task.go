// Package retry runs failed deletes again, and queues them in Kafka meanwhile.
package retry

import (
	"crypto/rand"
	"regexp"
	"strconv"
	"strings"
	"time"

	"invalidator/mapping"
)

// A task holds no more than this, unless it is one larger key.
const (
	maxTaskBytes = 256 << 10
	maxTaskItems = 5000
)

// Task is work that one cache is still owed. A caller sets the first four
// fields, and the queues keep the others.
type Task struct {
	// Work names its cache.
	Work mapping.Invalidation
	// Origin is the binlog file and offset of the oldest change behind the work.
	Origin string
	// ChangedAt is the time of that change.
	ChangedAt time.Time
	LastError string

	// ID sorts by time. It lasts until the task is split or merged.
	ID string
	// Attempts counts the retries so far, and TriedAt is when the last one began.
	Attempts int
	TriedAt  time.Time
	Due      time.Time
	// Dead marks a dead letter: a task that has no attempts left, or cannot be tried.
	Dead bool
	// Unreadable holds, in place of Work, a message that could not be decoded.
	Unreadable []byte

	offset int64 // where it was read from the topic
}

// Pack returns the same work in tasks that are ready to store: small ones are
// merged, large ones split, and sweeps, being slow, set apart from exact keys.
func Pack(tasks []Task) []Task {
	type kind struct {
		rule, cache  string
		secret, dead bool
		attempts     int
	}
	var packed []Task
	var kinds []kind
	groups := map[kind][]Task{}
	for _, task := range tasks {
		if task.Unreadable != nil {
			packed = append(packed, task)
			continue
		}
		k := kind{task.Work.Rule, task.Work.Cache, task.Work.Secret, task.Dead, task.Attempts}
		if groups[k] == nil {
			kinds = append(kinds, k)
		}
		groups[k] = append(groups[k], task)
	}
	for _, k := range kinds {
		packed = append(packed, repack(groups[k])...)
	}
	return packed
}

// repack merges and splits tasks of one kind. Each result speaks for the oldest.
func repack(group []Task) []Task {
	oldest := group[0]
	var exact, sweeps []mapping.Invalidation
	for _, task := range group {
		if task.ChangedAt.Before(oldest.ChangedAt) {
			oldest = task
		}
		work := task.Work
		work.Final = false
		sweep := work
		work.Sweeps, sweep.Keys, sweep.Ops = nil, mapping.Keys{}, nil
		exact, sweeps = append(exact, work), append(sweeps, sweep)
	}
	now := time.Now()
	if oldest.ChangedAt.IsZero() {
		oldest.ChangedAt = now
	}
	if oldest.Due.IsZero() {
		oldest.TriedAt, oldest.Due = now, now.Add(backoff(0))
	}
	oldest.LastError = errorText(oldest.LastError)

	var pieces []Task
	for _, merged := range append(mapping.Merge(exact), mapping.Merge(sweeps)...) {
		for _, work := range merged.Split(maxTaskBytes, maxTaskItems) {
			piece := oldest
			piece.Work, piece.ID = work, newID(now, rand.Text())
			pieces = append(pieces, piece)
		}
	}
	if len(group) == 1 && len(pieces) == 1 && oldest.ID != "" {
		pieces[0].ID = oldest.ID
	}
	return pieces
}

var validID = regexp.MustCompile(`^[0-9a-z]{1,32}$`)

func newID(at time.Time, random string) string {
	return strconv.FormatInt(max(at.UnixMilli(), 0), 36) + strings.ToLower(random[:10])
}

// errorText makes an error fit to store.
func errorText(text string) string {
	const maxLength = 500
	return strings.ToValidUTF8(text[:min(len(text), maxLength)], "?")
}
