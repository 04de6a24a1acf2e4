package pipeline

import (
	"time"

	"invalidator/canal"
)

// debtKind says which deletes a replay has to make.
type debtKind uint8

const (
	noDebt debtKind = iota
	firstDeletes
	secondDeletes
	debtKinds
)

// span is the stretch of the binlog that some work came from.
type span struct {
	from  *canal.Resume
	mark  canal.Mark
	since time.Time
	// debt is set unless the work is the live stream's. It is then stored beside
	// the checkpoint, instead of holding that back.
	debt debtKind
}

func (s span) join(other span) span {
	if other.from.Before(s.from.Point) {
		s.from = other.from
	}
	if s.mark.Before(other.mark.Point) {
		s.mark = other.mark
	}
	s.since = earlier(s.since, other.since)
	if s.debt != other.debt {
		s.debt = firstDeletes
	}
	return s
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// stage is what a hold is waiting for.
type stage uint8

const (
	firstDelete stage = iota
	secondDelete
	sweeping
	lookingUp
	storing
	replaying
	stages
)

// hold is a piece of unfinished work in the ledger. Its owner may read it, and changes it only through the ledger.
type hold struct {
	span
	// cache is empty where the work is for all of them.
	cache string
	stage stage
	// items counts the keys and sweeps.
	items int
}
