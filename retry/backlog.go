package retry

import (
	"sync"
	"time"
)

// Backlog is what a queue still owes.
type Backlog struct {
	Tasks int64
	// Oldest is the earliest ChangedAt among the tasks, or zero if none is known.
	Oldest time.Time
}

// Plus returns the sum of two backlogs.
func (b Backlog) Plus(other Backlog) Backlog {
	if b.Oldest.IsZero() || !other.Oldest.IsZero() && other.Oldest.Before(b.Oldest) {
		b.Oldest = other.Oldest
	}
	b.Tasks += other.Tasks
	return b
}

// Tally follows the backlog of a queue that is counted only now and then. It
// adds this process's writes until a count has seen them, so it is never zero
// too soon. Before the first count it reports one task.
type Tally struct {
	mu       sync.Mutex
	looked   bool
	counted  Backlog
	writing  map[*Backlog]bool
	written  Backlog // since the latest count began
	counting Backlog // before the count in progress began
}

// Backlog does not block.
func (t *Tally) Backlog() Backlog {
	t.mu.Lock()
	defer t.mu.Unlock()
	sum := t.counted.Plus(t.counting).Plus(t.written)
	for b := range t.writing {
		sum = sum.Plus(*b)
	}
	if !t.looked {
		sum.Tasks = max(sum.Tasks, 1)
	}
	return sum
}

// Add includes the tasks while write runs, and afterwards if it succeeds.
func (t *Tally) Add(tasks []Task, write func() error) error {
	var b Backlog
	for _, task := range tasks {
		b = b.Plus(Backlog{1, task.ChangedAt})
	}
	t.mu.Lock()
	if t.writing == nil {
		t.writing = map[*Backlog]bool{}
	}
	t.writing[&b] = true
	t.mu.Unlock()

	err := write()

	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.writing, &b)
	if err == nil {
		t.written = t.written.Plus(b)
	}
	return err
}

// Recount replaces the backlog with a new count, or keeps it if that fails.
// Calls must not overlap.
func (t *Tally) Recount(count func() (Backlog, error)) error {
	t.mu.Lock()
	t.counting, t.written = t.counting.Plus(t.written), Backlog{}
	t.mu.Unlock()

	b, err := count()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.looked = true
	if err != nil {
		return err
	}
	if b.Tasks > 0 && b.Oldest.IsZero() {
		b.Oldest = t.counted.Plus(t.counting).Oldest
	}
	t.counted, t.counting = b, Backlog{}
	return nil
}
