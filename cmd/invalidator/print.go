package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// jsonFlag is embedded by the commands that report.
type jsonFlag struct {
	JSON bool `name:"json" help:"Print JSON."`
}

// printJSON writes one value, indented.
func printJSON[T any](w io.Writer, value T) error {
	data, err := marshalForTerminal(value, "  ")
	if err == nil {
		_, err = fmt.Fprintln(w, data)
	}
	return err
}

// marshalForTerminal also escapes the control characters that JSON allows as they are.
func marshalForTerminal[T any](value T, indent string) (string, error) {
	var raw strings.Builder
	encoder := json.NewEncoder(&raw)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	err := encoder.Encode(value)
	return escape(strings.TrimSuffix(raw.String(), "\n"), func(r rune) string {
		if r == '\n' || r > 0xffff {
			return string(r)
		}
		return fmt.Sprintf(`\u%04x`, r)
	}), err
}

// printable makes free text safe on a terminal, and keeps it on one line.
func printable(text string) string {
	return escape(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") })
}

func escape(text string, spell func(rune) string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text {
		if strconv.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(spell(r))
		}
	}
	return out.String()
}

// jsonArray writes an array of any length, an element a line.
type jsonArray[T any] struct {
	out   *bufio.Writer
	begun bool
}

func newJSONArray[T any](w io.Writer) *jsonArray[T] { return &jsonArray[T]{out: bufio.NewWriter(w)} }

func (a *jsonArray[T]) add(value T) error {
	data, err := marshalForTerminal(value, "")
	if err != nil {
		return err
	}
	separator := "[\n"
	if a.begun {
		separator = ",\n"
	}
	a.begun = true
	_, err = a.out.WriteString(separator + data)
	return err
}

func (a *jsonArray[T]) close() error {
	end := "[]"
	if a.begun {
		end = "\n]"
	}
	fmt.Fprintln(a.out, end) // Flush reports a failure
	return a.out.Flush()
}

// textTable aligns the rows that it gets between one flush and the next.
type textTable struct {
	out     *bufio.Writer
	columns *tabwriter.Writer
}

func newTextTable(w io.Writer) textTable {
	out := bufio.NewWriter(w)
	return textTable{out, tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)}
}

// row escapes the cells' control characters.
func (t textTable) row(cells ...string) {
	separator := ""
	for _, cell := range cells {
		fmt.Fprint(t.columns, separator, printable(cell))
		separator = "\t"
	}
	fmt.Fprintln(t.columns)
}

func (t textTable) flush() error {
	if err := t.columns.Flush(); err != nil {
		return err
	}
	return t.out.Flush()
}

// shorten cuts text to that many characters.
func shorten(text string, length int) string {
	for i := range text {
		if length--; length < 0 {
			return text[:i] + "…"
		}
	}
	return text
}

// age is the time since then, to the second.
func age(then time.Time) string { return max(time.Since(then), 0).Round(time.Second).String() }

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
