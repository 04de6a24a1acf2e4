// Command demo shows the daemon at work on real servers, which it starts and
// removes. It runs from the top of the repository, and fails unless exactly the
// keys that it names vanish.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Ignore(syscall.SIGPIPE) // a reader that leaves early must not prevent the clean-up
	onTerminal := term.IsTerminal(int(os.Stdin.Fd())) && term.IsTerminal(int(os.Stdout.Fd()))
	if err := run(ctx, "bin/invalidator", onTerminal); err != nil && ctx.Err() == nil {
		log.Fatal("demo: ", err)
	}
}

func run(ctx context.Context, binary string, stayUp bool) error {
	dir, err := os.MkdirTemp("", "invalidator-demo-")
	if err != nil {
		return err
	}
	s := &stage{dir: dir, binary: binary}
	defer s.close()
	steps := []func(context.Context) error{
		s.startMySQL, s.startRedis, s.startKafka, s.startDaemon, s.fillCache,
		s.showUpdate, s.showOutage, s.showDeadLetter,
	}
	if stayUp {
		steps = append(steps, s.prompt)
	}
	for _, step := range steps {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w%s", err, s.daemonLog())
		}
	}
	return nil
}

// say prints a line under the current heading.
func say(format string, args ...any) { fmt.Printf("   "+format+"\n", args...) }
