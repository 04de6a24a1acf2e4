package servers

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// ErrUnavailable marks a server that is not installed and could not be, as
// opposed to one that failed to start.
var ErrUnavailable = errors.New("server unavailable")

// program is an executable with the environment that it needs.
type program struct {
	path string
	env  []string
}

func (p program) command(args ...string) *exec.Cmd {
	cmd := exec.Command(p.path, args...)
	cmd.Env = append(os.Environ(), p.env...)
	return cmd
}

// version returns what the program prints for --version, or "" if it cannot run.
func (p program) version() string {
	output, err := p.command("--version").Output()
	if err != nil {
		return ""
	}
	return string(output)
}

// recipe says how to recognise a server and where to get it.
type recipe struct {
	title      string
	executable string
	versions   *regexp.Regexp // matches the --version output of those that will do
	conda      string         // a conda-forge package
	debian     []string       // Debian packages
}

// find returns an installed program, or installs one into the cache.
func (r recipe) find() (program, error) {
	if p, ok := r.onPath(); ok {
		return p, nil
	}
	var failures []error
	var sources []string
	if r.conda != "" {
		p, err := r.fromConda()
		if err == nil {
			return p, nil
		}
		failures = append(failures, err)
		sources = append(sources, "conda-forge: "+r.conda)
	}
	if r.debian != nil {
		p, err := r.fromDebian()
		if err == nil {
			return p, nil
		}
		failures = append(failures, err)
		sources = append(sources, "Debian: "+strings.Join(r.debian, " "))
	}
	return program{}, fmt.Errorf("%w: install %s (%s) and put %s on PATH: %w",
		ErrUnavailable, r.title, strings.Join(sources, "; "), r.executable, errors.Join(failures...))
}

// onPath also looks where distributions keep servers out of a user's PATH.
func (r recipe) onPath() (program, bool) {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin", "/usr/libexec") {
		p := program{path: filepath.Join(dir, r.executable)}
		if filepath.IsAbs(dir) && r.versions.MatchString(p.version()) {
			return p, true
		}
	}
	return program{}, false
}

// prefix returns the folder above the program's own, where its data files are.
func (p program) prefix() string {
	path, err := filepath.EvalSymlinks(p.path)
	if err != nil {
		path = p.path
	}
	return filepath.Dir(filepath.Dir(path))
}
