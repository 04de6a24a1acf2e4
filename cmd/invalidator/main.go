// Command invalidator deletes Redis keys when the MySQL rows behind them change.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"
	_ "time/tzdata" // the rules' time zone must load where the system has no zone files

	"github.com/alecthomas/kong"
	"github.com/willabides/kongplete"
)

// version is set by release builds.
var version string

// commands is the command line. A command's Run method may ask for a
// context.Context, which ends at SIGINT or SIGTERM, and for *options.
type commands struct {
	options
	Version kong.VersionFlag `help:"Print the version." env:"-"`

	Run runCommand `cmd:"" help:"Tail the binlog and delete keys."`

	Init    initCommand    `cmd:"" help:"Print rules drafted from a database's primary and unique keys."`
	Check   checkCommand   `cmd:"" help:"Check the rules, the servers and the grants."`
	Explain explainCommand `cmd:"" help:"Show the Redis commands for one row."`
	Status  statusCommand  `cmd:"" help:"Show the leader, the lag and the work that waits."`
	Verify  verifyCommand  `cmd:"" help:"Compare cached values with their rows."`
	Sweep   sweepCommand   `cmd:"" help:"Preview or run the sweep of all of a rule's keys."`

	Deadletter deadletterCommand `cmd:"" help:"List, show, replay or drop dead letters."`
	Completion completionCommand `cmd:"" help:"Print a shell's completion script."`
}

func main() {
	if err := execute(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "invalidator:", err)
		os.Exit(1)
	}
}

// credentials finds the password of an address that a usage error quotes.
var credentials = regexp.MustCompile(`(\w+://)?([^\s:"]*):\S*@`)

func execute(args []string) error {
	// Environment files and templates leave empty what they do not set.
	for _, setting := range os.Environ() {
		if name, value, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "INVALIDATOR_") && value == "" {
			if err := os.Unsetenv(name); err != nil {
				return err
			}
		}
	}
	var cli commands
	parser, err := kong.New(&cli,
		kong.Name("invalidator"),
		kong.Description("Deletes Redis keys when the MySQL rows behind them change."),
		kong.DefaultEnvars("INVALIDATOR"),
		kong.Vars{"version": "invalidator " + buildVersion()},
	)
	if err != nil {
		return err
	}
	kongplete.Complete(parser)
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		return fmt.Errorf("%s; see invalidator --help", credentials.ReplaceAllString(err.Error(), "$1$2:***@"))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cli.log = newLogger(cli.LogLevel, cli.LogFormat)
	command.BindTo(ctx, (*context.Context)(nil))
	return command.Run(&cli.options)
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}
