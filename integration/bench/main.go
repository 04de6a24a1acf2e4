// Bench times the daemon beside two references, each in a process of its own,
// against real servers:
//
//   - the baseline is go-mysql's canal package, with batched UNLINKs on a second goroutine;
//   - the stream is go-mysql's replication package, reading events and dropping them.
//
// All are watched from outside, through Redis and /proc, so it needs Linux.
// A measure is a function in a file of its own, and a line in measures.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"invalidator/internal/servers"
)

// A measure starts the servers that it needs, and returns lines for the report.
type measure struct {
	name string
	run  func(context.Context, *bench) ([]line, error)
}

var measures = []measure{
	{"single", catchUp("single-row transactions", singleRows, 300_000)},
	{"bulk", catchUp("1,000-row transactions", bulkRows, 1_000_000)},
	{"unwatched", catchUp("9 rows in 10 unwatched", mostlyUnwatched, 200_000)},
	{"quiet", quietLatency},
	{"busy", busyLatency},
	{"memory", backlogMemory},
	{"idle", idleCPU},
}

// bench is one run.
type bench struct {
	Measures  []string       `default:"${measures}" enum:"${measures}" help:"What to measure."`
	Consumers []consumer     `default:"daemon,baseline,stream" enum:"daemon,baseline,stream" help:"Whom to measure."`
	Flavor    servers.Flavor `default:"mysql84" enum:"mysql80,mysql84,mysql96,mariadb" help:"The database server."`
	Seed      uint64         `default:"1" help:"Draws the table's columns and values."`
	Scale     float64        `default:"1" help:"Multiplies every size and duration."`
	Rounds    int            `default:"3" help:"Readings of each backlog, of which the median counts."`

	dir, daemonPath string
}

func main() {
	var cli struct {
		Run      bench    `cmd:"" default:"withargs" help:"Run the benchmark."`
		Baseline baseline `cmd:"" hidden:""`
		Stream   stream   `cmd:"" hidden:""`
	}
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&cli, kong.Vars{"measures": strings.Join(names, ",")}, kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

// Validate is called by kong.
func (b *bench) Validate() error {
	if b.Scale <= 0 || b.Scale > 10 || b.Rounds < 1 {
		return errors.New("--scale must be above 0 and at most 10, and --rounds at least 1")
	}
	return nil
}

// Run prints what it has measured, even if a measure fails.
func (b *bench) Run(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "invalidator-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if slices.Contains(b.Consumers, theDaemon) {
		if err := b.buildDaemon(ctx); err != nil {
			return err
		}
	}
	var report []line
	defer func() { b.print(os.Stdout, report) }()
	for _, m := range measures {
		if !slices.Contains(b.Measures, m.name) {
			continue
		}
		log.Print("measuring: ", m.name)
		lines, err := m.run(ctx, b)
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
		report = append(report, lines...)
	}
	return nil
}

// scaled applies --scale to a count, and rounds up to a whole number of units.
func (b *bench) scaled(n, unit int) int {
	return max((int(float64(n)*b.Scale)+unit-1)/unit, 1) * unit
}

// deleters returns the chosen consumers that delete keys.
func (b *bench) deleters() []consumer {
	return slices.DeleteFunc(slices.Clone(b.Consumers), func(c consumer) bool { return c == theStream })
}
