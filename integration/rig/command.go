package rig

import (
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"invalidator/internal/servers"
)

// RunCommand runs the binary to its end. It gets the rig's servers and rules
// through the environment, so flags in args override them.
func (r *Rig) RunCommand(args ...string) (stdout, stderr string, exitCode int) {
	r.t.Helper()
	var out, errs transcript
	settings := []string{"INVALIDATOR_MYSQL=" + r.MySQLURL, "INVALIDATOR_REDIS=" + r.RedisURL, "INVALIDATOR_RULES=" + r.RulesFile}
	process := r.spawn(args, settings, &out, &errs)
	if !process.Wait(r.Timeout) {
		dumpStacks(process)
		r.t.Fatalf("%q was still running after %v:\n%s%s", args, r.Timeout, &out, &errs)
	}
	if fault := findFault(out.String() + errs.String()); fault != "" {
		r.t.Fatalf("%q printed %q:\n%s%s", args, fault, &out, &errs)
	}
	return out.String(), errs.String(), process.ExitCode()
}

func (r *Rig) spawn(args, settings []string, stdout, stderr io.Writer) *servers.Process {
	r.t.Helper()
	// A developer's own settings must not lead a test to other servers.
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "INVALIDATOR_") })
	cmd := exec.Command(Binary(r.t), args...)
	cmd.Env = slices.Concat(inherited, []string{"GORACE=atexit_sleep_ms=0"}, settings, r.Env)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	process, err := servers.Spawn(cmd)
	check(r.t, "start the binary", err)
	return process
}

// dumpStacks ends a process that hangs, having it print where.
func dumpStacks(process *servers.Process) {
	process.Signal(syscall.SIGQUIT)
	process.Wait(5 * time.Second)
	process.Kill()
}

// findFault returns what no output may hold: a data race, a crash or the password.
var findFault = regexp.MustCompile(`(?m)WARNING: DATA RACE|^panic: |^fatal error: |http: panic serving|` + Password).FindString

// transcript is output that can be read while it is written.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(p)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
