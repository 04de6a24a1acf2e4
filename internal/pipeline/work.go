package pipeline

import (
	"time"

	"invalidator/internal/cache"
	"invalidator/mapping"
)

// workOverhead is roughly what a piece of work takes beside its keys: its hold and its positions.
const workOverhead = 1 << 10

// work is a hold with what is to be done: invalidations, lookups or failures.
type work struct {
	*hold
	invalidations []mapping.Invalidation
	compressed    []mapping.Compressed // further invalidations
	lookups       []mapping.Lookup
	failures      []cache.Failure
	// bytes is its size when expanded, of which compression has saved some.
	bytes, saved int
	queuedAt     time.Time
}

// size is the memory that it takes while it waits.
func (w *work) size() int { return w.bytes - w.saved + workOverhead }

// compress shrinks the invalidations until expand is called.
func (w *work) compress() {
	for _, inv := range w.invalidations {
		c := inv.Compress()
		w.compressed, w.saved = append(w.compressed, c), w.saved+inv.Size()-c.Size()
	}
	w.invalidations = nil
}

func (w *work) expand() {
	for _, c := range w.compressed {
		w.invalidations = append(w.invalidations, c.Expand())
	}
	w.compressed = nil
}

// absorb takes over what the other is to do, but not its hold.
func (w *work) absorb(other *work) {
	w.invalidations = append(w.invalidations, other.invalidations...)
	w.compressed = append(w.compressed, other.compressed...)
	w.lookups = append(w.lookups, other.lookups...)
	w.failures = append(w.failures, other.failures...)
	w.bytes, w.saved = w.bytes+other.bytes, w.saved+other.saved
}
