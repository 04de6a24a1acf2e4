package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"invalidator/internal/status"
)

type statusCommand struct{ jsonFlag }

func (c *statusCommand) Run(ctx context.Context, o *options) (err error) {
	config := status.Config{Name: o.Name, Delay: o.Delay}
	if config.State, err = o.openState(); err != nil {
		return err
	}
	if o.MySQL != "" {
		if config.Source, err = o.openSource(); err != nil {
			return err
		}
	}
	if config.Kafka, err = o.openKafka(nil); err != nil {
		return err
	}
	var progress progressLine
	progress.show("reading the state")
	report, err := status.Read(ctx, config)
	if progress.clear(); err != nil {
		return err
	}
	err = printReport(c.jsonFlag, report, func(table textTable) { listStatus(table, report) })
	if len(report.Problems) > 0 {
		err = cmp.Or(err, errors.New(printable(strings.Join(report.Problems, "; "))))
	}
	return err
}

func listStatus(table textTable, report status.Report) {
	lag := "not known"
	if report.Lag != nil {
		lag = fmt.Sprintf("%gs", *report.Lag)
	}
	table.row("name", report.Name)
	table.row("leader", cmp.Or(report.Leader, "none"))
	table.row("position", cmp.Or(report.Position, "none: no daemon of this name has run"))
	table.row("end of binlog", cmp.Or(report.End, "not known"))
	table.row("lag", lag)
	table.row("pending second deletes", fmt.Sprint(report.SecondDeletes))
	table.row("retries", fmt.Sprint(report.Retries))
	table.row("dead letters", fmt.Sprint(report.DeadLetters))
	table.row("sweeps running", fmt.Sprint(report.Sweeps))
	table.row("sweeps owed", fmt.Sprint(len(report.OwedSweeps)))
	for _, owed := range report.OwedSweeps {
		table.row("", fmt.Sprintf("rule %s, for %s", owed.Rule, age(owed.Since)))
	}
	table.row("replays owed", fmt.Sprint(len(report.OwedReplays)))
	for _, owed := range report.OwedReplays {
		table.row("", fmt.Sprintf("cache %s, for %s", owed.Cache, age(owed.Since)))
	}
}
