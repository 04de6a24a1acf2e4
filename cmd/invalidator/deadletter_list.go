package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"strconv"
	"time"

	"invalidator/deadletter"
	"invalidator/mapping"
)

type deadletterList struct {
	letterFilter
	jsonFlag
}

func (c *deadletterList) Run(ctx context.Context, o *options) error {
	filter, err := c.filter()
	if err != nil {
		return err
	}
	return o.withLetters(ctx, func(table *deadletter.Table) error {
		if c.JSON {
			return listLettersAsJSON(os.Stdout, table.List(ctx, filter))
		}
		return listLetters(os.Stdout, table.List(ctx, filter))
	})
}

func listLettersAsJSON(w io.Writer, pages iter.Seq2[[]deadletter.Letter, error]) error {
	array := newJSONArray[letterView](w)
	for page, err := range pages {
		if err != nil {
			return err
		}
		for _, letter := range page {
			if err := array.add(viewLetter(letter)); err != nil {
				return err
			}
		}
	}
	return array.close()
}

func listLetters(w io.Writer, pages iter.Seq2[[]deadletter.Letter, error]) error {
	table, empty := newTextTable(w), true
	for page, err := range pages {
		if err != nil {
			return err
		}
		for _, letter := range page {
			if empty {
				table.row("ID", "AGE", "RULE", "CACHE", "ATTEMPTS", "KEYS", "FIRST", "LAST ERROR")
				empty = false
			}
			var first string
			for first = range letter.Work.Commands() {
				break
			}
			table.row(letter.ID, age(letter.ChangedAt), shorten(letter.Work.Rule, 40), shorten(letter.Work.Cache, 40),
				strconv.Itoa(letter.Attempts), strconv.Itoa(letter.Work.Len()), shorten(first, 60), shorten(letter.LastError, 100))
		}
		if err := table.flush(); err != nil {
			return err
		}
	}
	if empty {
		fmt.Fprintln(os.Stderr, "no dead letters")
	}
	return nil
}

type deadletterShow struct {
	ID string `arg:"" help:"An ID from deadletter list."`
	jsonFlag
}

func (c *deadletterShow) Run(ctx context.Context, o *options) error {
	return o.withLetters(ctx, func(table *deadletter.Table) error {
		letter, err := table.Get(ctx, c.ID)
		if err != nil {
			return err
		}
		if c.JSON {
			return printJSON(os.Stdout, viewLetter(letter))
		}
		return showLetter(os.Stdout, letter)
	})
}

func showLetter(w io.Writer, letter deadletter.Letter) error {
	when := func(t time.Time) string { return fmt.Sprintf("%s (%s ago)", t.Format(time.RFC3339), age(t)) }
	view, table := viewLetter(letter), newTextTable(w)
	table.row("id", view.ID)
	table.row("status", string(view.Status))
	table.row("rule", view.Rule)
	table.row("cache", view.Cache)
	table.row("origin", view.Origin)
	table.row("changed", when(view.ChangedAt))
	table.row("last tried", when(view.TriedAt))
	table.row("attempts", strconv.Itoa(view.Attempts))
	table.row("last error", view.LastError)
	table.row()
	if letter.Unreadable != nil {
		table.row(view.Unreadable)
	}
	for command := range letter.Work.Commands() {
		table.row(command)
	}
	return table.flush()
}

// letterView is a letter as --json prints it. That of a secret rule has no keys.
type letterView struct {
	ID         string            `json:"id"`
	Status     deadletter.Status `json:"status"`
	Rule       string            `json:"rule"`
	Cache      string            `json:"cache"`
	Origin     string            `json:"origin"`
	ChangedAt  time.Time         `json:"changed_at"`
	TriedAt    time.Time         `json:"tried_at"`
	Attempts   int               `json:"attempts"`
	LastError  string            `json:"last_error"`
	Count      int               `json:"count"`
	Secret     bool              `json:"secret,omitempty"`
	Keys       mapping.Keys      `json:"keys"`
	Ops        []mapping.Op      `json:"ops,omitempty"`
	Sweeps     []mapping.Sweep   `json:"sweeps,omitempty"`
	Unreadable string            `json:"unreadable,omitempty"`
}

func viewLetter(l deadletter.Letter) letterView {
	view := letterView{
		ID: l.ID, Status: l.Status, Rule: l.Work.Rule, Cache: l.Work.Cache, Origin: l.Origin, ChangedAt: l.ChangedAt,
		TriedAt: l.TriedAt, Attempts: l.Attempts, LastError: l.LastError, Count: l.Work.Len(), Secret: l.Secret(),
	}
	if !view.Secret {
		view.Keys, view.Ops, view.Sweeps = l.Work.Keys, l.Work.Ops, l.Work.Sweeps
		if l.Unreadable != nil {
			view.Unreadable = mapping.Printable(string(l.Unreadable))
		}
	}
	return view
}
