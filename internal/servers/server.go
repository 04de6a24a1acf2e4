package servers

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const (
	startTimeout = 2 * time.Minute // a busy two-core machine can be very slow
	stopTimeout  = 30 * time.Second
	pollInterval = 20 * time.Millisecond
)

// server is the life cycle that all the servers share.
type server struct {
	program program
	args    []string
	dir     string
	ready   func() error
	process *Process
}

// Start starts a stopped server again, on the same port and data, and returns
// once it answers.
func (s *server) Start() error {
	if s.process != nil && s.process.Running() {
		return fmt.Errorf("%s is already running", s.program.path)
	}
	log, err := os.OpenFile(s.LogFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := s.program.command(s.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
	process, err := Spawn(cmd)
	if err != nil {
		return err
	}
	s.process = process
	err = poll(startTimeout, func() error {
		if !process.Running() {
			return nil
		}
		return s.ready()
	})
	if err == nil && !process.Running() {
		err = fmt.Errorf("exit status %d", process.ExitCode())
	}
	if err != nil {
		process.Kill()
		output, readErr := os.ReadFile(s.LogFile())
		return fmt.Errorf("start %s: %w\n%s", s.program.path, errors.Join(err, readErr), tail(output))
	}
	return nil
}

// Stop shuts the server down cleanly and waits for it. It is safe to repeat.
func (s *server) Stop() { s.process.Terminate(stopTimeout) }

// Kill ends the server as a crash would and waits for it. It is safe to repeat.
func (s *server) Kill() { s.process.Kill() }

// Signal sends sig to the server, such as SIGSTOP to freeze it.
func (s *server) Signal(sig os.Signal) { s.process.Signal(sig) }

// LogFile returns the path of the server's output.
func (s *server) LogFile() string { return filepath.Join(s.dir, "server.log") }

// scratch makes a new folder under parent and returns its absolute path.
func scratch(parent, name string) (string, error) {
	parent, err := filepath.Abs(parent)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o750); err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, name+"-")
}

// poll calls try until it succeeds, and returns its last error after the timeout.
func poll(timeout time.Duration, try func() error) error {
	for deadline := time.Now().Add(timeout); ; time.Sleep(pollInterval) {
		if err := try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

func accepting(addr string) error {
	conn, err := net.DialTimeout("tcp", addr, time.Second)
	if err != nil {
		return err
	}
	return conn.Close()
}

// run runs cmd to its end; a failure carries the last of its output.
func run(cmd *exec.Cmd) error {
	var output bytes.Buffer
	cmd.Stdout, cmd.Stderr = &output, &output
	process, err := Spawn(cmd)
	if err != nil {
		return err
	}
	if code := process.ExitCode(); code != 0 {
		return fmt.Errorf("%s: exit status %d\n%s", cmd, code, tail(output.Bytes()))
	}
	return nil
}

func tail(output []byte) []byte { return output[max(0, len(output)-3000):] }
