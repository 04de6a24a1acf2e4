package main

import (
	"context"
	"slices"
	"strings"

	"invalidator/internal/explain"
)

// mostOtherRules is how many rules for other tables are listed one by one.
const mostOtherRules = 10

type explainCommand struct {
	Table  string   `arg:"" help:"database.table, or the table alone."`
	Values []string `arg:"" name:"column=value" optional:"" sep:"none" help:"The row. A unique key is enough for a stored one."`
	jsonFlag
}

func (c *explainCommand) Run(ctx context.Context, o *options) error {
	rules, err := o.bindRules(ctx, nil)
	if err != nil {
		return err
	}
	report, err := explain.Row(ctx, rules.source, rules.Rules, rules.catalog, c.Table, c.Values)
	if err != nil {
		return err
	}
	return printReport(c.jsonFlag, report, func(table textTable) { listExplanation(table, report) })
}

func listExplanation(table textTable, report explain.Report) {
	for _, match := range report.Matched {
		for _, command := range match.Commands {
			table.row(match.Rule, command)
		}
		for _, sweep := range match.Withheld {
			table.row(match.Rule, "withheld, and owed until `invalidator sweep`: "+sweep)
		}
	}
	listed := slices.DeleteFunc(slices.Clone(report.Skipped), func(skip explain.Skip) bool { return skip.OtherTable })
	others := len(report.Skipped) - len(listed)
	if others <= mostOtherRules {
		listed, others = report.Skipped, 0
	}
	for _, skip := range listed {
		table.row(skip.Rule, "no match: "+skip.Reason)
	}
	if others > 0 {
		table.row(counted(others, "rule"), "no match: they are for other tables")
	}
	if report.Stored {
		table.row("The other columns are those of the stored row.")
	} else if len(report.Unknown) > 0 {
		table.row("Not given, and so taken as unknown: " + strings.Join(report.Unknown, ", "))
	}
}
