package main

import (
	"fmt"
	"os"
)

// printReport prints a report as JSON if that was asked for, and else has list fill a table.
func printReport[T any](flag jsonFlag, report T, list func(textTable)) error {
	if flag.JSON {
		return printJSON(os.Stdout, report)
	}
	table := newTextTable(os.Stdout)
	list(table)
	return table.flush()
}

// counted writes "1 key" or "2 keys".
func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
