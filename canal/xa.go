package canal

import (
	"errors"
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// Past these limits an XA transaction's tables are widened at its commit.
const (
	maxPreparedBytes    = 32 << 20
	maxPreparedBranches = 10_000
)

// Prepared holds the changes of XA transactions from PREPARE, where they are
// logged, to COMMIT, where they take effect. It is never modified.
type Prepared struct {
	Branches []*branch `json:"branches"`
}

type branch struct {
	XID   string      `json:"xid"`
	Runs  []changeRun `json:"runs,omitempty"`
	Bytes int         `json:"bytes"`
	// Skipped names the tables that were not watched, which they may be by the commit.
	Skipped []schema.Name `json:"skipped,omitempty"`
}

// changeRun lets changes be stored with their selection.
type changeRun struct {
	Selection *rows.Selection `json:"selection"`
	Changes   []rows.Change   `json:"changes"`
}

func (p *Prepared) branches() []*branch {
	if p == nil {
		return nil
	}
	return p.Branches
}

func (p *Prepared) bytes() (total int) {
	for _, b := range p.branches() {
		total += b.Bytes
	}
	return total
}

func (b *branch) add(change rows.Change) {
	const changeOverhead, valueOverhead = 100, 32
	if len(b.Runs) == 0 || b.Runs[len(b.Runs)-1].Selection != change.Selection {
		b.Runs = append(b.Runs, changeRun{Selection: change.Selection})
	}
	run := &b.Runs[len(b.Runs)-1]
	run.Changes = append(run.Changes, change.Clone())
	b.Bytes += changeOverhead
	for _, value := range slices.Concat(change.Before, change.After) {
		b.Bytes += valueOverhead + len(value.Text)
	}
}

func (b *branch) widens(change rows.Change) bool {
	return slices.ContainsFunc(b.Runs, func(run changeRun) bool {
		return run.Changes[0].Op == rows.Widen && run.Selection.Table == change.Selection.Table
	})
}

// added takes note of the buffer's changes from an index on, and holds back
// those of an XA transaction.
func (s *Stream) added(from int) {
	changes := s.buffer.Changes[from:]
	if len(changes) == 0 {
		return
	}
	s.transaction.mattered = true
	if from == 0 {
		s.batch.CommittedAt = s.transaction.committedAt
	}
	xa := s.transaction.xa
	if xa == nil {
		return
	}
	if xa.Bytes+s.now.Prepared.bytes() < maxPreparedBytes {
		for _, change := range changes {
			xa.add(change)
		}
		s.buffer.Changes = s.buffer.Changes[:from]
		return
	}
	for i, change := range changes {
		if (i == 0 || change.Selection != changes[i-1].Selection) && !xa.widens(change) {
			xa.add(rows.WholeTable(change.Selection.Table))
		}
	}
}

// xaStatement reads the server's own spelling: XA, a verb, and the XID in hex.
func (s *Stream) xaStatement(text string) {
	s.batch.Foreign = true
	words := append(strings.Fields(text), "", "")
	switch verb, xid := words[1], words[2]; verb {
	case "START":
		s.transaction.explicit, s.transaction.xa = true, &branch{}
	case "END":
		if s.transaction.xa != nil {
			s.transaction.xa.XID = xid
		}
	case "COMMIT", "ROLLBACK":
		s.transaction.explicit = false
		s.finish(xid, verb == "COMMIT")
	}
}

func (s *Stream) prepare(onePhase bool) {
	xa := s.transaction.xa
	s.transaction.xa = nil
	switch {
	case xa == nil:
	case onePhase:
		s.release(xa)
	default:
		// An XID can be used again, even if the end of its last use was never logged.
		others := slices.DeleteFunc(slices.Clone(s.now.Prepared.branches()), func(b *branch) bool { return b.XID == xa.XID })
		s.now.Prepared = &Prepared{append(others[max(len(others)-maxPreparedBranches, 0):], xa)}
	}
}

func (s *Stream) finish(xid string, committed bool) {
	xa, branches := s.transaction.xa, s.now.Prepared.branches()
	s.transaction.xa = nil
	if i := slices.IndexFunc(branches, func(b *branch) bool { return b.XID == xid }); i >= 0 && xa == nil {
		xa, s.now.Prepared = branches[i], nil
		if len(branches) > 1 {
			s.now.Prepared = &Prepared{slices.Delete(slices.Clone(branches), i, i+1)}
		}
	}
	switch {
	case !committed:
	case xa != nil:
		s.release(xa)
	default:
		s.widenEverything(errors.New("an XA transaction was committed whose PREPARE was never read"))
	}
}

func (s *Stream) release(xa *branch) {
	from := len(s.buffer.Changes)
	for _, run := range xa.Runs {
		for _, change := range run.Changes {
			change.Selection = run.Selection
			s.buffer.Changes = append(s.buffer.Changes, change)
		}
	}
	s.added(from)
	for _, name := range xa.Skipped {
		if table := s.now.Layouts.Catalog.Last(name); table != nil {
			s.widen(s.reachedFrom(table))
		}
	}
}
