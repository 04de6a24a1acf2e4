package retry

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// maxScheduled bounds a partition's schedule. Reading pauses while it is full.
const maxScheduled = 100_000

// schedule lists a partition's messages past the committed offset. It holds
// their times and not their keys, which are fetched again when they are due, so
// that waiting tasks never fill the memory that a due one needs.
type schedule struct {
	mu      sync.Mutex
	entries []entry // by offset
	next    int64   // the offset to read next
}

type entry struct {
	offset                  int64
	cache                   string
	changedAt, triedAt, due time.Time
	stage                   stage
}

type stage uint8

const (
	waiting stage = iota
	underWay
	done
)

// reading returns the offset to read next, and whether there is room for more.
func (s *schedule) reading() (next int64, room bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.next, len(s.entries) < maxScheduled
}

func (s *schedule) add(tasks []Task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range tasks {
		s.entries = append(s.entries, entry{t.offset, t.Work.Cache, t.ChangedAt, t.TriedAt, t.Due, waiting})
		s.next = t.offset + 1
	}
}

// due returns, in order, the offsets of the tasks whose backoff has run out or
// whose cache has come back.
func (s *schedule) due(now time.Time, upSince func(cache string) time.Time) (offsets []int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	since := map[string]time.Time{}
	for _, e := range s.entries {
		if e.stage != waiting {
			continue
		}
		if _, known := since[e.cache]; !known {
			since[e.cache] = upSince(e.cache)
		}
		if !e.due.After(now) || e.triedAt.Before(since[e.cache]) {
			offsets = append(offsets, e.offset)
		}
	}
	return offsets
}

func (s *schedule) update(offset int64, change func(*entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i, ok := slices.BinarySearchFunc(s.entries, offset, func(e entry, o int64) int { return cmp.Compare(e.offset, o) }); ok {
		change(&s.entries[i])
	}
}

// commitPoint is an offset behind which every task is finished, and what lies past it.
type commitPoint struct {
	offset int64
	progress
}

// advance forgets the finished prefix. It reports whether any task is unfinished.
func (s *schedule) advance() (point commitPoint, unfinished bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first := slices.IndexFunc(s.entries, func(e entry) bool { return e.stage != done })
	if first < 0 {
		s.entries = nil
		return commitPoint{offset: s.next}, false
	}
	s.entries = s.entries[first:]
	point.offset, point.Oldest = s.entries[0].offset, s.entries[0].changedAt.UnixMilli()
	for _, e := range s.entries {
		if e.stage == done {
			point.Done++
		} else {
			point.Oldest = min(point.Oldest, e.changedAt.UnixMilli())
		}
	}
	return point, true
}
