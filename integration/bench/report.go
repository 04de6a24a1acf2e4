package main

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

// line is one row of the report.
type line struct {
	title, unit string
	// samples has each consumer's readings, of which the median is shown.
	samples map[consumer][]float64
}

func newLine(title, unit string) line { return line{title, unit, map[consumer][]float64{}} }

func (l line) add(c consumer, sample float64) { l.samples[c] = append(l.samples[c], sample) }

// addRate adds thousands a second.
func (l line) addRate(c consumer, count int, took time.Duration) {
	l.add(c, float64(count)/1000/took.Seconds())
}

func quantile(samples []float64, q float64) float64 {
	return slices.Sorted(slices.Values(samples))[int(q*float64(len(samples)-1)+0.5)]
}

func (l line) figure(c consumer) string {
	if len(l.samples[c]) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2f", quantile(l.samples[c], 0.5))
}

func (l line) ratio(reference consumer) string {
	ours, theirs := l.samples[theDaemon], l.samples[reference]
	if len(ours) == 0 || len(theirs) == 0 || quantile(theirs, 0.5) == 0 {
		return "-"
	}
	return fmt.Sprintf("%.2fx", quantile(ours, 0.5)/quantile(theirs, 0.5))
}

func (b *bench) print(out io.Writer, report []line) {
	fmt.Fprintf(out, "%s, %d cores, seed %d, scale %g\n\n", b.Flavor, runtime.NumCPU(), b.Seed, b.Scale)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	references := slices.DeleteFunc([]consumer{thePlain, theBaseline, theStream, theDebezium, theCanal}, func(c consumer) bool {
		return !slices.ContainsFunc(report, func(l line) bool { return len(l.samples[c]) > 0 })
	})
	fmt.Fprint(table, "measure\tunit\tdaemon")
	for _, c := range references {
		fmt.Fprintf(table, "\t%s\tdaemon/%[1]s", c)
	}
	for _, l := range report {
		fmt.Fprintf(table, "\n%s\t%s\t%s", l.title, l.unit, l.figure(theDaemon))
		for _, c := range references {
			fmt.Fprintf(table, "\t%s\t%s", l.figure(c), l.ratio(c))
		}
	}
	fmt.Fprintln(table)
}
