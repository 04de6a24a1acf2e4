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
	"invalidator/internal/pipeline"
	"invalidator/internal/state"
	"invalidator/mapping"
)

// dryRun prints the commands for each change from now on. It needs neither Redis nor the state database.
func dryRun(ctx context.Context, o *options, parsed *mapping.Rules, reload <-chan os.Signal) error {
	source, err := o.openSource()
	if err != nil {
		return err
	}
	rules := &pipeline.Rules{Path: o.Rules, Source: source, Log: o.log}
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
	group.Go(func() error {
		var current *mapping.Rules
		stream := canal.NewStream(canal.Config{
			Source: source, OwnDatabase: state.Database, Log: o.log,
			Watcher: func() canal.Watcher { current = rules.Current(); return current },
		}, nil)
		defer stream.Close()
		out, buffer := bufio.NewWriter(os.Stdout), new(rows.Buffer)
		for {
			batch, err := stream.Next(ctx, buffer)
			if err != nil {
				return err
			}
			if !ready.Swap(true) {
				o.log.Info("dry run: printing what would be deleted", zap.Stringer("from", batch.Resume.Position))
			}
			output := current.NewMapper().Map(batch.Changes)
			printCommands(out, output)
			for _, asked := range output.Lookups {
				found, err := lookup.Run(ctx, source.DB, asked)
				if err != nil {
					o.log.Warn("a lookup failed", zap.String("rule", asked.Rule()), zap.Error(err))
				}
				printCommands(out, found)
			}
			if err := out.Flush(); err != nil {
				return err
			}
		}
	})
	return group.Wait()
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
