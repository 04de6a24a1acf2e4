package main

import (
	"cmp"
	"context"
	"fmt"

	"invalidator/internal/check"
)

type checkCommand struct{ jsonFlag }

type checkReport struct {
	Errors   int             `json:"errors"`
	Warnings int             `json:"warnings"`
	Findings []check.Finding `json:"findings"`
}

func (c *checkCommand) Run(ctx context.Context, o *options) (err error) {
	var progress progressLine
	config := check.Config{RulesFile: o.Rules, Name: o.Name, Progress: progress.show}
	if config.Source, err = o.openSource(); err != nil {
		return err
	}
	if config.State, err = o.openState(); err != nil {
		return err
	}
	if config.Replicas, err = o.openReplicas(); err != nil {
		return err
	}
	if len(o.Redis) > 0 {
		if config.Caches, err = o.openCaches(); err != nil {
			return err
		}
		defer config.Caches.Close()
	}
	report := checkReport{Findings: check.Run(ctx, config)}
	if progress.clear(); ctx.Err() != nil {
		return ctx.Err()
	}
	counts := map[check.Level]int{}
	for _, finding := range report.Findings {
		counts[finding.Level]++
	}
	report.Errors, report.Warnings = counts[check.Error], counts[check.Warning]
	err = printReport(c.jsonFlag, report, report.list)
	if report.Errors > 0 {
		err = cmp.Or(err, fmt.Errorf("check found %s", counted(report.Errors, "error")))
	}
	return err
}

// list puts the worst last, where a terminal leaves it in sight.
func (r checkReport) list(table textTable) {
	for _, level := range []check.Level{check.OK, check.Warning, check.Error} {
		for _, finding := range r.Findings {
			if finding.Level != level {
				continue
			}
			table.row(string(level), finding.Topic, finding.Message)
			if finding.Fix != "" {
				table.row("", "", "fix: "+finding.Fix)
			}
		}
	}
	table.row()
	table.row(counted(r.Errors, "error") + ", " + counted(r.Warnings, "warning"))
}
