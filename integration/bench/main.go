// Bench times the daemon beside two references, each in a process of its own,
// against real servers:
//
//   - the baseline is go-mysql's canal package, with batched UNLINKs on a second goroutine;
//   - the stream is go-mysql's replication package, reading events and dropping them.
//
// On request two JVM peers join the catch-up measures. A feature is timed
// beside the plain daemon, which does the same work without it.
//
// All are watched from outside, through Redis and /proc, so it needs Linux.
// A measure is a function in a file of its own, and a line in usualMeasures or slowMeasures.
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
	"time"

	"github.com/alecthomas/kong"

	"invalidator/internal/servers"
)

// A measure starts the servers that it needs, and returns lines for the report.
type measure struct {
	name string
	run  func(context.Context, *bench) ([]line, error)
}

var usualMeasures = []measure{
	{"single", catchUp("single-row transactions", singleRows, 300_000)},
	{"bulk", bulk},
	{"unwatched", catchUp("9 rows in 10 unwatched", mostlyUnwatched, 200_000)},
	{"quiet", quietLatency},
	{"busy", busyLatency},
	{"memory", backlogMemory},
	{"idle", idleCPU},
	{"replay", replay},
	{"kafka", kafka},
	{"filters", filters},
	{"rules", manyRules},
	{"cluster", redisCluster},
	{"lookups", lookupsAndTags},
	{"compressed", compressed},
	{"mariadb", mariaDB},
	{"commands", commands(50, 100_000, 10_000)},
}

// slowMeasures run only when --measures names them.
var slowMeasures = []measure{
	{"wildcard", tableWildcard},
	{"sweeps", sweeps},
	{"large-commands", commands(5000, 1_000_000, 1_000_000)},
}

func names(measures []measure) string {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	return strings.Join(names, ",")
}

// bench is one run.
type bench struct {
	Measures  []string       `default:"${usual}" enum:"${usual},${slow}" help:"What to measure: ${usual}. On request: ${slow}."`
	Consumers []consumer     `default:"daemon,baseline,stream" enum:"daemon,baseline,stream,debezium,canal" help:"Whom to measure: ${default}. On request, with Java and Maven: debezium,canal."`
	Flavor    servers.Flavor `default:"mysql84" enum:"mysql80,mysql84,mysql96,mariadb" help:"The database server."`
	Seed      uint64         `default:"1" help:"Draws the table's columns and values."`
	Scale     float64        `default:"1" help:"Multiplies every size and duration."`
	Rounds    int            `default:"3" help:"Readings of each rate and latency, of which the median counts."`
	Daemon    string         `type:"existingfile" help:"A binary to measure in place of a fresh build."`

	dir string
}

func main() {
	var cli struct {
		Run      bench    `cmd:"" default:"withargs" help:"Run the benchmark."`
		Baseline baseline `cmd:"" hidden:""`
		Stream   stream   `cmd:"" hidden:""`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	command := kong.Parse(&cli, kong.Vars{"usual": names(usualMeasures), "slow": names(slowMeasures)}, kong.BindTo(ctx, (*context.Context)(nil)))
	command.FatalIfErrorf(command.Run())
}

// Validate is called by kong.
func (b *bench) Validate() error {
	if b.Scale <= 0 || b.Scale > 10 || b.Rounds < 1 {
		return errors.New("--scale must be above 0 and at most 10, and --rounds at least 1")
	}
	if b.Flavor == servers.MariaDB && slices.ContainsFunc(b.Consumers, consumer.isPeer) {
		return errors.New("the JVM peers are set up for MySQL only; choose another --flavor")
	}
	return nil
}

// Run goes on past a measure that fails, and prints the others.
func (b *bench) Run(ctx context.Context) (err error) {
	if b.dir, err = os.MkdirTemp("", "invalidator-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.dir)
	if err := errors.Join(b.buildDaemon(ctx), b.buildPeers(ctx)); err != nil {
		return err
	}
	var report []line
	defer func() { b.print(os.Stdout, report) }()
	for _, m := range slices.Concat(usualMeasures, slowMeasures) {
		if !slices.Contains(b.Measures, m.name) || ctx.Err() != nil {
			continue
		}
		log.Print("measuring: ", m.name)
		began := time.Now()
		lines, failure := m.run(ctx, b)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", m.name, failure))
			log.Print("failed: ", failure)
			continue
		}
		log.Print("took ", time.Since(began).Round(time.Second))
		report = append(report, lines...)
	}
	return errors.Join(err, ctx.Err())
}

// scaled applies --scale to a count, and rounds up to a whole number of units.
func (b *bench) scaled(n, unit int) int {
	return max((int(float64(n)*b.Scale)+unit-1)/unit, 1) * unit
}

// deleters returns those of the daemon and the baseline that were chosen.
func (b *bench) deleters() []consumer {
	return slices.DeleteFunc(slices.Clone(b.Consumers), func(c consumer) bool { return c != theDaemon && c != theBaseline })
}
