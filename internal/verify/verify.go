// Package verify compares cached values with the rows behind them.
package verify

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/cache"
	"invalidator/internal/sample"
	"invalidator/mapping"
)

const (
	pageRows = 1000
	// mostListed bounds the stale keys that a report names. All are counted and repaired.
	mostListed = 100_000
)

// Config says what to compare, and how much of it.
type Config struct {
	Reader   *sample.Reader
	Caches   *cache.Set
	Catalog  *schema.Catalog
	Location *time.Location
	// Sample is how many rows of each rule are compared, or 0 for all of them at Rate a second.
	Sample, Rate int
	// Delay is how long the daemon may take to delete a key for the second time.
	Delay    time.Duration
	Repair   bool
	Progress func(text string)
}

// Report is the outcome. It holds no key or value of a secret rule.
type Report struct {
	Rules []*Tally `json:"rules"`
	Stale []Stale  `json:"stale"`
}

// Tally counts what one rule's rows led to. A key counts once in each cache.
type Tally struct {
	Rule string `json:"rule"`
	Rows int    `json:"rows"`
	// Keys leaves out the rows that fail the rule's `where`, or whose first key cannot be read.
	Keys       int `json:"keys"`
	Compared   int `json:"compared"`
	Unreadable int `json:"unreadable"`
	Stale      int `json:"stale"`
	Repaired   int `json:"repaired"`
}

// Stale is a key whose value stayed wrong for longer than the delay. Its texts are safe to print.
type Stale struct {
	Rule   string `json:"rule"`
	Cache  string `json:"cache"`
	Key    string `json:"key"`
	Field  string `json:"field,omitempty"`
	Reason string `json:"reason"`
}

type verifier struct {
	Config
	report   Report
	suspects map[*probe][]suspect
	held     int
}

// Run verifies rules, each of which has a `verify`.
func Run(ctx context.Context, config Config, rules []*mapping.Rule) (Report, error) {
	v := &verifier{Config: config, report: Report{[]*Tally{}, []Stale{}}, suspects: map[*probe][]suspect{}}
	for _, rule := range rules {
		if err := v.verify(ctx, rule); err != nil {
			return Report{}, fmt.Errorf("rule %s: %w", rule.Name, err)
		}
	}
	err := v.confirm(ctx)
	return v.report, err
}

func (v *verifier) verify(ctx context.Context, rule *mapping.Rule) error {
	tally := &Tally{Rule: rule.Name}
	v.report.Rules = append(v.report.Rules, tally)
	columns := rule.Inputs()
	for _, verification := range rule.Verify {
		columns = append(columns, verification.Column)
	}
	compare := func(table *sample.Table, page []sample.Row) error {
		tally.Rows += len(page)
		v.Progress(fmt.Sprintf("%s: %d rows", mapping.Printable(rule.Name), tally.Rows))
		for _, one := range v.Caches.All() {
			if rule.Cache == "" || rule.Cache == one.Name() {
				p := &probe{rule, tally, table, one, rule.FirstKey(table.Selection), v.Location}
				if err := v.compare(ctx, p, page); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if v.Sample > 0 {
		return v.Reader.SampleEach(ctx, rule.Tables(v.Catalog), columns, rule.KeyColumns(), v.Sample, compare)
	}
	size := min(pageRows, v.Rate)
	pace := rate.NewLimiter(rate.Limit(v.Rate), size)
	pace.AllowN(time.Now(), size)
	for _, layout := range rule.Tables(v.Catalog) {
		table, err := v.Reader.Open(ctx, layout, columns, rule.KeyColumns())
		if err != nil {
			return err
		}
		err = table.Walk(ctx, size, func(page []sample.Row) error {
			if err := compare(table, page); err != nil {
				return err
			}
			return pace.WaitN(ctx, len(page))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// compare puts the keys that differ from their rows by, to be looked at again.
func (v *verifier) compare(ctx context.Context, p *probe, page []sample.Row) error {
	var keys []mapping.Op
	var keyed []sample.Row
	seen := map[mapping.Op]bool{}
	for _, row := range page {
		if key, readable := p.keyOf(row.Values); readable && !seen[key] {
			keys, keyed, seen[key] = append(keys, key), append(keyed, row), true
		}
	}
	contents, err := fetch(ctx, p.cache, p.rule, keys)
	if err != nil {
		return err
	}
	p.tally.Keys += len(keys)
	for i, content := range contents {
		switch content.holding {
		case nothing:
		case unreadable:
			p.tally.Unreadable++
		default:
			p.tally.Compared++
			if reason := p.difference(keyed[i], content); reason != "" {
				v.suspects[p] = append(v.suspects[p], suspect{keys[i], keyed[i], content, reason})
				v.held++
			}
		}
	}
	if v.held >= mostSuspects {
		return v.confirm(ctx)
	}
	return nil
}

// probe compares one rule's keys in one cache with one table.
type probe struct {
	rule     *mapping.Rule
	tally    *Tally
	table    *sample.Table
	cache    *cache.Cache
	keyOf    func([]rows.Value) (mapping.Op, bool)
	location *time.Location
}

// difference describes the first one, or is empty.
func (p *probe) difference(row sample.Row, content cached) string {
	if content.holding == notFoundMarker {
		return "it is cached as not found, and the row exists"
	}
	selection := p.table.Selection
	for i, verification := range p.rule.Verify {
		got, held := content.places[i]
		slot := selection.Slot(verification.Column)
		if !held || slot < 0 {
			continue
		}
		column, want := selection.Table.Columns[selection.Columns[slot]], row.Values[slot]
		switch {
		case agrees(column, want, got, p.location):
		case p.rule.Secret:
			return mapping.Printable(column.Name) + " differs"
		default:
			return fmt.Sprintf("%s is %s, cached as %s", mapping.Printable(column.Name), show(want.Text, want.State == rows.Null), show(got, got == nil))
		}
	}
	return ""
}

func show(value []byte, null bool) string {
	if null {
		return "NULL"
	}
	return mapping.Printable(fmt.Sprintf("%.80s", value))
}
