package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/canal"
	"invalidator/canal/rows"
	"invalidator/internal/lookup"
	"invalidator/internal/rulefile"
	"invalidator/internal/state"
	"invalidator/mapping"
)

// dryRun prints the commands for each change from now on. It needs neither Redis nor the state database.
func dryRun(ctx context.Context, o *options, rules *rulefile.Live, parsed *mapping.Rules, reload <-chan os.Signal) error {
	if err := adoptRules(ctx, rules, parsed, nil); err != nil {
		return err
	}
	var ready atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return rules.Follow(ctx, reload) })
	group.Go(func() error {
		// A dry run often stands beside the daemon, which has the port.
		if err := serve(ctx, o.Listen, ready.Load); err != nil {
			o.log.Info("not serving /readyz", zap.Error(err))
		}
		return nil
	})
	group.Go(func() error { return printChanges(ctx, rules, &ready) })
	return group.Wait()
}

// printChanges sets ready once the binlog is open.
func printChanges(ctx context.Context, rules *rulefile.Live, ready *atomic.Bool) error {
	var current *mapping.Rules
	var mapper *mapping.Mapper
	stream := canal.NewStream(canal.Config{
		Source: rules.Source, OwnDatabase: state.Database, Log: rules.Log,
		Watcher: func() canal.Watcher {
			if now := rules.Current(); now != current {
				current, mapper = now, now.NewMapper()
			}
			return current
		},
	}, nil)
	defer stream.Close()
	for out, buffer := bufio.NewWriter(os.Stdout), new(rows.Buffer); ; {
		batch, err := stream.Next(ctx, buffer)
		if err != nil {
			return err
		}
		if !ready.Swap(true) {
			rules.Log.Info("dry run: printing what would be deleted", zap.Stringer("from", batch.Resume.Position))
		}
		output, err := lookup.Complete(ctx, rules.Source.DB, mapper.Map(batch.Changes))
		if err != nil {
			rules.Log.Warn("a lookup failed, so some keys are not shown", zap.Error(err))
		}
		printCommands(out, output)
		if err := out.Flush(); err != nil {
			return err
		}
	}
}

func printCommands(out io.Writer, output mapping.Output) {
	for _, inv := range output.Invalidations {
		for command := range inv.Commands() {
			fmt.Fprintf(out, "%s\t%s\n", mapping.Printable(inv.Rule), command)
		}
	}
	for _, owed := range output.Owed {
		fmt.Fprintf(out, "%s\t# a sweep would be owed, and withheld by sweep: false\n", mapping.Printable(owed.Rule))
	}
}
