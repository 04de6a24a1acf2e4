package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"invalidator/internal/state"
	"invalidator/internal/sweep"
	"invalidator/mapping"
)

// sweepCommand has no environment variables, so that nothing is swept unasked.
type sweepCommand struct {
	Names   []string `arg:"" name:"rule" optional:"" sep:"none" help:"The rules to sweep. By default, those that are owed a sweep."`
	All     bool     `env:"-" help:"Every rule."`
	Yes     bool     `env:"-" xor:"action" help:"Run the sweep."`
	Dismiss bool     `env:"-" xor:"action" help:"End the alert for an owed sweep, and leave the keys."`
	jsonFlag
}

type sweepReport struct {
	Rules []sweep.Preview `json:"rules"`
	Swept bool            `json:"swept"`
	// Settled names the rules that were owed a sweep, and no longer are.
	Settled []string `json:"settled"`
}

func (c *sweepCommand) Run(ctx context.Context, o *options) error {
	if c.All && len(c.Names) > 0 {
		return errors.New("give rules or --all, not both")
	}
	server, err := o.openState()
	if err != nil {
		return err
	}
	if err := server.Connect(ctx); err != nil {
		return err
	}
	// What becomes owed after this reading is not settled, since the sweep may miss it.
	store := state.NewStore(server, o.Name)
	owed, err := store.OwedSweeps(ctx)
	if err != nil {
		return err
	}
	names := c.Names
	for _, one := range owed {
		if len(c.Names) == 0 && !c.All {
			names = append(names, one.Rule)
		}
	}
	report := sweepReport{Rules: []sweep.Preview{}, Settled: []string{}}
	if c.Dismiss {
		for _, name := range names {
			if !slices.ContainsFunc(owed, func(one state.OwedSweep) bool { return one.Rule == name }) {
				return fmt.Errorf("no rule %q is owed a sweep; invalidator status lists those that are", name)
			}
		}
	} else if len(names) > 0 || c.All {
		if report.Rules, err = c.sweep(ctx, o, names); err != nil {
			return err
		}
		report.Swept = c.Yes
	}
	for _, one := range owed {
		swept := c.Yes && slices.ContainsFunc(report.Rules, func(p sweep.Preview) bool { return p.Rule == one.Rule })
		if swept || c.Dismiss && (c.All || slices.Contains(names, one.Rule)) {
			if err := store.SettleSweep(ctx, one); err != nil {
				return err
			}
			report.Settled = append(report.Settled, one.Rule)
		}
	}
	return printReport(c.jsonFlag, report, report.list)
}

func (c *sweepCommand) sweep(ctx context.Context, o *options, names []string) ([]sweep.Preview, error) {
	caches, err := o.openCaches()
	if err != nil {
		return nil, err
	}
	defer caches.Close()
	rules, err := o.bindRules(ctx, caches)
	if err != nil {
		return nil, err
	}
	chosen, err := rules.choose(names)
	if err != nil && len(c.Names) == 0 {
		return nil, fmt.Errorf("a rule that is owed a sweep has left the file, so put it back or --dismiss it: %w", err)
	} else if err != nil {
		return nil, err
	}
	var invs []mapping.Invalidation
	gone := rules.catalog.Gone()
	for _, rule := range chosen {
		tables := rule.Tables(rules.catalog)
		for _, table := range gone { // a dropped table's name may be a part of its keys
			if rule.Matches(table.Name) {
				tables = append(tables, table)
			}
		}
		if inv := rule.Sweep(tables); inv.Len() > 0 {
			invs = append(invs, inv)
		} else if !c.All {
			return nil, fmt.Errorf("rule %q has no table or no key to sweep; --dismiss ends its alert", rule.Name)
		}
	}
	var progress progressLine
	progress.show("scanning")
	previews, err := sweep.Look(ctx, caches, invs, func(found int) { progress.show("scanning: " + counted(found, "key")) })
	if progress.clear(); err != nil || !c.Yes {
		return previews, err
	}
	progress = progressLine{}
	progress.show("sweeping")
	defer progress.clear()
	return previews, sweep.Twice(ctx, caches, invs, o.Delay)
}

func (r sweepReport) list(table textTable) {
	for _, preview := range r.Rules {
		for _, command := range preview.Commands {
			table.row(preview.Rule, command)
		}
		found := "matches " + counted(preview.Count, "key")
		if len(preview.Samples) > 0 {
			found += ", such as " + strings.Join(preview.Samples, " ")
		}
		table.row(preview.Rule, found)
	}
	for _, rule := range r.Settled {
		table.row(rule, "is no longer owed a sweep")
	}
	switch {
	case r.Swept:
		table.row("Swept.")
	case len(r.Rules) > 0:
		table.row("Nothing was deleted. Add --yes to sweep.")
	case len(r.Settled) == 0:
		table.row("No sweep is owed. Name rules, or give --all.")
	}
}
