package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"invalidator/internal/servers"
)

// consumer names a program that reads the binlog.
type consumer string

const (
	theDaemon   consumer = "daemon"
	theBaseline consumer = "baseline"
	theStream   consumer = "stream"
	theDebezium consumer = "debezium"
	theCanal    consumer = "canal"
	// thePlain is the daemon without the feature, or the trouble, that a line is about.
	thePlain consumer = "plain"
)

const (
	pollInterval = 2 * time.Millisecond
	patience     = 10 * time.Minute
	// secondDeletes is time enough for the daemon to finish, at its default --delay.
	secondDeletes = 2 * time.Second
)

func (b *bench) buildDaemon(ctx context.Context) error {
	if b.Daemon != "" {
		return nil
	}
	b.Daemon = filepath.Join(b.dir, "invalidator")
	build := exec.CommandContext(ctx, "go", "build", "-o", b.Daemon, "invalidator/cmd/invalidator")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build the daemon: %w\n%s", err, output)
	}
	return nil
}

// launcher is a consumer that will read from a set point of the binlog.
type launcher struct {
	consumer consumer
	command  []string
	listen   string // the daemon's
	stdout   io.Writer
}

// bookmark prepares a consumer to read, later, all that is logged from now on.
func (l *lab) bookmark(ctx context.Context, c consumer) (launcher, error) {
	if c == theDaemon || c == thePlain {
		return l.bookmarkDaemon(ctx, c)
	}
	if c.isPeer() {
		return l.bookmarkPeer(ctx, c)
	}
	self, err := os.Executable()
	if err != nil {
		return launcher{}, err
	}
	from, err := l.position(ctx)
	return launcher{consumer: c, command: []string{
		self, string(c), "--mysql", l.mysql.Addr, "--redis", l.shards()[0].Addr, fmt.Sprint("--cluster=", l.cluster != nil),
		fmt.Sprint("--mariadb=", l.Flavor == servers.MariaDB), "--file", from.Name, "--offset", fmt.Sprint(from.Pos),
	}}, err
}

// bookmarkDaemon runs the daemon under a new name until it has stored a checkpoint.
func (l *lab) bookmarkDaemon(ctx context.Context, c consumer) (launcher, error) {
	listen, err := servers.FreeAddr()
	if err != nil {
		return launcher{}, err
	}
	command, err := l.invalidator("run", "--name", rand.Text(), "--listen", listen)
	if err != nil {
		return launcher{}, err
	}
	daemon := launcher{consumer: c, command: command, listen: listen}
	return daemon, daemon.run(func(p process) error { return p.awaitReady(ctx) })
}

// invalidator returns a command line for the lab's servers, and for its rules as they are now.
func (l *lab) invalidator(args ...string) ([]string, error) {
	rulesPath := filepath.Join(l.dir, rand.Text()+".yaml")
	return slices.Concat([]string{l.Daemon}, args, l.daemonArgs, []string{
		"--mysql", l.mysql.URL(), "--redis", l.redisURL, "--rules", rulesPath, "--log-level", "warn",
	}), os.WriteFile(rulesPath, []byte("rules:\n"+l.rules), 0o600)
}

// process is a running consumer.
type process struct {
	*servers.Process
	launcher
}

// run keeps the consumer running for as long as watch takes.
func (l launcher) run(watch func(process) error) error {
	cmd := exec.Command(l.command[0], l.command[1:]...)
	cmd.Stdout, cmd.Stderr = l.stdout, os.Stderr
	// No INVALIDATOR_ variable may lead the daemon to other servers than the lab's.
	cmd.Env = []string{}
	child, err := servers.Spawn(cmd)
	if err == nil {
		defer child.Terminate(15 * time.Second)
		err = watch(process{child, l})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", l.consumer, err)
	}
	return nil
}

// await polls until done, and gives up if the consumer exits.
func (p process) await(ctx context.Context, goal string, done func() (bool, error)) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
		switch ok, err := done(); {
		case err != nil || ctx.Err() != nil:
			return errors.Join(err, ctx.Err())
		case ok:
			return nil
		case !p.Running():
			return fmt.Errorf("exited with code %d before it could %s", p.ExitCode(), goal)
		case time.Now().After(deadline):
			return fmt.Errorf("did not %s within %v", goal, patience)
		}
	}
}

// peakMegabytes returns the most memory that has been resident so far.
func (p process) peakMegabytes() (float64, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return float64(status.VmHWM) / 1e6, err
}

func (p process) cpuSeconds() (float64, error) {
	proc, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return stat.CPUTime(), err
}
