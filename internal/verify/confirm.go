package verify

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"invalidator/internal/sample"
	"invalidator/internal/sweep"
	"invalidator/internal/wait"
	"invalidator/mapping"
)

const (
	// mostSuspects is how many mismatches may wait for their recheck.
	mostSuspects = 50_000
	// looks is how often a mismatch is seen again. One look could catch a busy
	// row between another write and its delete.
	looks = 5
	// slack is what a healthy daemon may take beyond the delay.
	slack = time.Second
)

// suspect is a key that has differed from its row at every look so far.
type suspect struct {
	key     mapping.Op
	row     sample.Row
	content cached
	reason  string
}

// confirm reports the suspects that keep one wrong value until the delay has passed.
func (v *verifier) confirm(ctx context.Context) error {
	for look := 0; look < looks && len(v.suspects) > 0; look++ {
		v.Progress(fmt.Sprintf("rechecking %d mismatches", v.held))
		if !wait.For(ctx, (v.Delay+slack)/looks) {
			return ctx.Err()
		}
		for p, suspects := range v.suspects {
			left, err := p.recheck(ctx, suspects)
			if err != nil {
				return fmt.Errorf("rule %s: %w", p.rule.Name, err)
			}
			if v.suspects[p] = left; len(left) == 0 {
				delete(v.suspects, p)
			}
		}
	}
	for p, suspects := range v.suspects {
		if err := v.convict(ctx, p, suspects); err != nil {
			return err
		}
	}
	slices.SortFunc(v.report.Stale, func(a, b Stale) int {
		return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Cache, b.Cache), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Field, b.Field))
	})
	clear(v.suspects)
	v.held = 0
	return nil
}

// recheck keeps the suspects whose value is as it was, and agrees with no row.
func (p *probe) recheck(ctx context.Context, suspects []suspect) ([]suspect, error) {
	keys, known := make([]mapping.Op, len(suspects)), make([]sample.Row, len(suspects))
	for i, s := range suspects {
		keys[i], known[i] = s.key, s.row
	}
	current, err := p.table.Reread(ctx, known)
	if err != nil {
		return nil, err
	}
	contents, err := fetch(ctx, p.cache, p.rule, keys)
	if err != nil {
		return nil, err
	}
	rowsOf := map[mapping.Op][]sample.Row{}
	for _, row := range current {
		if key, readable := p.keyOf(row.Values); readable {
			rowsOf[key] = append(rowsOf[key], row)
		}
	}
	var left []suspect
	for i, s := range suspects {
		rightlyMissing := s.content.holding == notFoundMarker && rowsOf[s.key] == nil
		agreed := slices.ContainsFunc(rowsOf[s.key], func(row sample.Row) bool { return p.difference(row, s.content) == "" })
		if reflect.DeepEqual(contents[i], s.content) && !rightlyMissing && !agreed {
			left = append(left, s)
		}
	}
	return left, nil
}

func (v *verifier) convict(ctx context.Context, p *probe, suspects []suspect) error {
	repair := mapping.Invalidation{Rule: p.rule.Name, Cache: p.cache.Name(), Secret: p.rule.Secret}
	var keys []string
	for _, s := range suspects {
		stale := Stale{Rule: p.rule.Name, Cache: p.cache.Name(), Key: mapping.Printable(s.key.Key), Reason: s.reason}
		if s.key.Form == mapping.Field {
			repair.Ops, stale.Field = append(repair.Ops, s.key), mapping.Printable(s.key.Arg)
		} else {
			keys = append(keys, s.key.Key)
		}
		if p.rule.Secret {
			stale.Key, stale.Field = "<secret>", ""
		}
		if len(v.report.Stale) < mostListed {
			v.report.Stale = append(v.report.Stale, stale)
		}
	}
	if p.tally.Stale += len(suspects); !v.Repair {
		return nil
	}
	// One delete is enough: the row's value has been visible for longer than the delay.
	repair.Keys = mapping.KeysOf(keys...)
	if err := sweep.Once(ctx, v.Caches, []mapping.Invalidation{repair}); err != nil {
		return fmt.Errorf("repair: %w", err)
	}
	p.tally.Repaired += len(suspects)
	return nil
}
