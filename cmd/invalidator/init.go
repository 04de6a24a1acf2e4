package main

import (
	"context"
	"fmt"
	"os"

	"invalidator/internal/draft"
)

type initCommand struct {
	Database string `arg:"" help:"The database to draft rules for."`
	Preset   string `default:"keys" enum:"keys,go-zero,wordpress" help:"Whose key names to use: keys (table:id), go-zero or wordpress."`
	jsonFlag
}

func (c *initCommand) Run(ctx context.Context, o *options) error {
	source, err := o.openSource()
	if err != nil {
		return err
	}
	defer source.Close()
	if err := source.Connect(ctx); err != nil {
		return err
	}
	var progress progressLine
	progress.show("reading the tables")
	rules, err := draft.New(ctx, source, c.Database, c.Preset)
	if progress.clear(); err != nil {
		return err
	}
	if !c.JSON {
		_, err = fmt.Print(rules.YAML())
		return err
	}
	for _, note := range rules.Notes {
		fmt.Fprintln(os.Stderr, note)
	}
	return printJSON(os.Stdout, rules)
}
