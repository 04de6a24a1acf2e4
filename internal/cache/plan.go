package cache

import (
	"cmp"
	"slices"
	"sync"

	"invalidator/mapping"
)

// plan is the sweeps of one pass, with equal ones merged.
type plan struct {
	targets map[targetID]*target
	// mu guards what the targets record, while shards are swept side by side.
	mu sync.Mutex
}

// targetID is what sweeps share if one visit to a key serves them all.
type targetID struct {
	form mapping.Form
	key  mapping.Pattern
	// arg is a tag's prefix or a message.
	arg   mapping.Pattern
	final bool
}

type target struct {
	targetID
	// fields are those of a Field target; fieldIndex is set if they take an HSCAN to find.
	fields     []mapping.Pattern
	fieldIndex *mapping.PatternIndex

	err error
	// unlisted are keys that a tag has given up, but whose last delete failed.
	unlisted []failed[string]
}

func idOf(sweep mapping.Sweep, final bool) targetID {
	id := targetID{form: sweep.Form, key: sweep.Key}
	switch sweep.Form {
	case mapping.Tag:
		id.arg, id.final = sweep.Arg, final
	case mapping.Publish:
		id.arg = mapping.Literal("*")
		if isExact(sweep.Arg) {
			id.arg = sweep.Arg
		}
	}
	return id
}

func isExact(p mapping.Pattern) bool {
	_, exact := p.Exact()
	return exact
}

func touchesKeys(form mapping.Form) bool { return form != mapping.Publish && form != mapping.FilterAdd }

func needsScan(sweep mapping.Sweep) bool { return touchesKeys(sweep.Form) && !isExact(sweep.Key) }

func newPlan(invs []mapping.Invalidation) *plan {
	p := &plan{targets: map[targetID]*target{}}
	p.add(invs)
	return p
}

func (p *plan) add(invs []mapping.Invalidation) {
	for _, inv := range invs {
		for _, sweep := range inv.Sweeps {
			id := idOf(sweep, inv.Final)
			t := p.targets[id]
			if t == nil {
				t = &target{targetID: id}
				p.targets[id] = t
			}
			if sweep.Form == mapping.Field {
				t.fields = append(t.fields, sweep.Arg)
			}
		}
	}
}

// indexFields decides how the target's fields are found.
func (t *target) indexFields() {
	if len(t.fields) > membersPerStep || slices.ContainsFunc(t.fields, func(p mapping.Pattern) bool { return !isExact(p) }) {
		t.fieldIndex = mapping.NewPatternIndex(t.fields)
	}
}

// note records a target's first error. A key of another type than the rule's
// form needs, or a counter that is no integer, only happened to match.
func (p *plan) note(t *target, err error) {
	if err == nil || code(err) == "WRONGTYPE" || reply(err) == "ERR value is not an integer or out of range" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	t.err = cmp.Or(t.err, err)
}

func (p *plan) errorOf(sweep mapping.Sweep, final bool) error {
	return p.targets[idOf(sweep, final)].err
}

func (p *plan) unlistedBy(inv mapping.Invalidation) []failed[string] {
	var keys []failed[string]
	for _, sweep := range inv.Sweeps {
		keys = append(keys, p.targets[idOf(sweep, inv.Final)].unlisted...)
	}
	return keys
}
