package rig

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"invalidator/internal/servers"
)

// Delay is the daemon's --delay unless a test gives another.
const Delay = 300 * time.Millisecond

const (
	pollInterval = 10 * time.Millisecond
	stopTimeout  = 15 * time.Second
)

var httpClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DisableCompression: true}}

// Daemon is one `invalidator run` process. When the test ends it is stopped if
// need be, and fails the test if it had exited unnoticed, or printed a data
// race, a crash or its password. A failed test logs its output.
type Daemon struct {
	Addr string // of /metrics, /healthz and /readyz

	rig            *Rig
	process        *servers.Process
	output, stdout transcript
	ended          bool // by the test, or with its knowledge
}

// Start starts a daemon and waits until it is ready. args are further flags;
// --mysql, --redis, --rules or --delay among them replaces the rig's.
func (r *Rig) Start(args ...string) *Daemon {
	r.t.Helper()
	d := r.Launch(args...)
	d.AwaitReady()
	return d
}

// Launch is Start without the wait, for a daemon that may never be ready.
func (r *Rig) Launch(args ...string) *Daemon {
	r.t.Helper()
	addr, err := servers.FreeAddr()
	check(r.t, "choose the daemon's port", err)
	line := []string{"run", "--listen", addr}
	for _, flag := range [][]string{{"--mysql", r.MySQLURL}, {"--redis", r.RedisURL}, {"--rules", r.RulesFile}, {"--delay", Delay.String()}} {
		if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg+"=", flag[0]+"=") }) {
			line = append(line, flag...)
		}
	}
	d := &Daemon{Addr: addr, rig: r}
	d.process = r.spawn(append(line, args...), nil, io.MultiWriter(&d.output, &d.stdout), &d.output)
	r.t.Cleanup(d.finish)
	return d
}

// AwaitReady waits for /readyz to answer 200.
func (d *Daemon) AwaitReady() {
	d.rig.t.Helper()
	d.await("be ready", func() error {
		_, err := d.Get("/readyz")
		return err
	})
}

// Get returns the body of one of the daemon's pages, or an error unless it answers 200.
func (d *Daemon) Get(path string) (string, error) {
	response, err := httpClient.Get("http://" + d.Addr + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", path, response.Status, body)
	}
	return string(body), err
}

// Stop sends SIGTERM, and fails the test unless the daemon exits 0 within seconds.
func (d *Daemon) Stop() {
	d.rig.t.Helper()
	check(d.rig.t, "stop the daemon", d.stop())
}

// Kill ends the daemon with SIGKILL.
func (d *Daemon) Kill() {
	d.ended = true
	d.process.Kill()
}

// Wait waits for the daemon to exit by itself and returns its exit code.
func (d *Daemon) Wait() int {
	d.rig.t.Helper()
	if !d.process.Wait(d.rig.Timeout) {
		d.rig.t.Fatalf("the daemon was still running after %v", d.rig.Timeout)
	}
	d.ended = true
	return d.process.ExitCode()
}

// Signal sends sig to the daemon.
func (d *Daemon) Signal(sig os.Signal) { d.process.Signal(sig) }

// Running reports whether the daemon has yet to exit.
func (d *Daemon) Running() bool { return d.process.Running() }

// PID returns the daemon's process ID.
func (d *Daemon) PID() int { return d.process.PID() }

// Output returns all that the daemon has printed so far, on both streams.
func (d *Daemon) Output() string { return d.output.String() }

// Stdout returns what the daemon has printed so far on standard output alone.
func (d *Daemon) Stdout() string { return d.stdout.String() }

func (d *Daemon) stop() error {
	d.ended = true
	if !d.Running() {
		return fmt.Errorf("it had already exited, with code %d", d.process.ExitCode())
	}
	d.Signal(syscall.SIGTERM)
	d.Signal(syscall.SIGCONT)
	if !d.process.Wait(stopTimeout) {
		dumpStacks(d.process)
		return fmt.Errorf("still running %v after SIGTERM", stopTimeout)
	}
	if code := d.process.ExitCode(); code != 0 {
		return fmt.Errorf("exit code %d after SIGTERM", code)
	}
	return nil
}

func (d *Daemon) finish() {
	t := d.rig.t
	if !d.ended {
		if err := d.stop(); err != nil {
			t.Errorf("stop the daemon: %v", err)
		}
	}
	if fault := findFault(d.Output()); fault != "" {
		t.Errorf("the daemon printed %q", fault)
	}
	if t.Failed() {
		t.Logf("output of the daemon at %s:\n%s", d.Addr, d.Output())
	}
}

// await polls until try succeeds, and gives up at once if the daemon exits.
func (d *Daemon) await(goal string, try func() error) {
	t := d.rig.t
	t.Helper()
	for deadline := time.Now().Add(d.rig.Timeout); ; time.Sleep(pollInterval) {
		switch err := try(); {
		case err == nil:
			return
		case !d.Running():
			t.Fatalf("the daemon exited with code %d before it could %s", d.Wait(), goal)
		case time.Now().After(deadline):
			t.Fatalf("the daemon did not %s within %v: %v", goal, d.rig.Timeout, err)
		}
	}
}
