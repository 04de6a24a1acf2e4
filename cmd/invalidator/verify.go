package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"invalidator/internal/sample"
	"invalidator/internal/verify"
	"invalidator/mapping"
)

// mostSampled bounds the rows that are held in memory at once.
const mostSampled = 100_000

type verifyCommand struct {
	Names  []string `arg:"" name:"rule" optional:"" sep:"none" help:"The rules to verify. By default, each that has a verify field."`
	Sample int      `default:"1000" help:"Rows to compare for each rule."`
	All    bool     `env:"-" help:"Compare every row."`
	Rate   int      `default:"5000" help:"Rows a second, with --all."`
	Repair bool     `env:"-" help:"Delete the stale keys."`
	jsonFlag
}

func (c *verifyCommand) Run(ctx context.Context, o *options) (err error) {
	if c.Sample < 1 || c.Sample > mostSampled || c.Rate < 1 {
		return fmt.Errorf("--sample must be from 1 to %d, and --rate at least 1; use --all for more rows", mostSampled)
	}
	var progress progressLine
	config := verify.Config{Sample: c.Sample, Rate: c.Rate, Delay: o.Delay, Repair: c.Repair, Progress: progress.show}
	if c.All {
		config.Sample = 0
	}
	if config.Caches, err = o.openCaches(); err != nil {
		return err
	}
	defer config.Caches.Close()
	rules, err := o.bindRules(ctx, config.Caches)
	if err != nil {
		return err
	}
	chosen, err := c.choose(rules)
	if err != nil {
		return err
	}
	config.Catalog, config.Location = rules.catalog, rules.Location()
	if config.Reader, err = sample.NewReader(rules.source, config.Location); err != nil {
		return err
	}
	defer config.Reader.Close()
	report, err := verify.Run(ctx, config, chosen)
	if progress.clear(); err != nil {
		return err
	}
	return cmp.Or(printReport(c.jsonFlag, report, func(table textTable) { listVerified(table, report) }), verdict(report))
}

func (c *verifyCommand) choose(rules boundRules) ([]*mapping.Rule, error) {
	const fix = "say where a column is cached, as in verify: {price: $.price}"
	chosen, err := rules.choose(c.Names)
	all := len(chosen)
	chosen = slices.DeleteFunc(chosen, func(rule *mapping.Rule) bool { return len(rule.Verify) == 0 })
	if skipped := all - len(chosen); skipped > 0 && len(c.Names) > 0 {
		return nil, errors.New("a rule that you named has no verify field; " + fix)
	} else if skipped > 0 {
		fmt.Fprintf(os.Stderr, "skipping %s without a verify field; %s\n", counted(skipped, "rule"), fix)
	}
	return chosen, err
}

func listVerified(table textTable, report verify.Report) {
	for _, stale := range report.Stale {
		table.row("stale", stale.Rule, stale.Cache, strings.TrimSpace(stale.Key+" "+stale.Field), stale.Reason)
	}
	if len(report.Stale) > 0 {
		table.row()
	}
	table.row("RULE", "ROWS", "KEYS", "COMPARED", "UNREADABLE", "STALE", "REPAIRED")
	for _, t := range report.Rules {
		cells := []string{t.Rule}
		for _, count := range []int{t.Rows, t.Keys, t.Compared, t.Unreadable, t.Stale, t.Repaired} {
			cells = append(cells, fmt.Sprint(count))
		}
		table.row(cells...)
	}
}

// verdict also fails for a rule that could compare nothing, which would pass for a clean cache.
func verdict(report verify.Report) error {
	var errs []error
	left := 0
	for _, t := range report.Rules {
		left += t.Stale - t.Repaired
		if t.Unreadable > 0 && t.Compared == 0 {
			errs = append(errs, fmt.Errorf("rule %q: no cached value has the places that its verify names; use $.path for JSON and a field's name for a hash", t.Rule))
		} else if t.Rows > 0 && t.Keys == 0 {
			fmt.Fprintf(os.Stderr, "rule %q: no row gave a key to read; the first key must be a plain one or a hash field, made without the lookup\n", t.Rule)
		}
	}
	if left > 0 {
		errs = append(errs, fmt.Errorf("found %s; --repair deletes them", counted(left, "stale key")))
	}
	return errors.Join(errs...)
}
