package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// buildDir holds the daemon's binary while Main runs.
var buildDir string

// Main runs a package's tests and then removes the binary that they shared.
func Main(m *testing.M) {
	var err error
	if buildDir, err = os.MkdirTemp("", "invalidator-build-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(buildDir)
	m.Run()
}

// Root returns the top folder of the repository.
func Root(t testing.TB) string {
	t.Helper()
	root, err := moduleRoot()
	check(t, "find the repository", err)
	return root
}

// Binary returns the path of the daemon, which is built on first use, with the
// race detector if the tests have it.
func Binary(t testing.TB) string {
	t.Helper()
	if buildDir == "" {
		t.Fatal("call rig.Main from this package's TestMain")
	}
	path, err := build()
	check(t, "build the daemon", err)
	return path
}

var moduleRoot = sync.OnceValues(func() (string, error) {
	goMod, err := goCommand("env", "GOMOD")
	return filepath.Dir(goMod), err
})

var build = sync.OnceValues(func() (string, error) {
	const daemon = "invalidator/cmd/invalidator"
	path := filepath.Join(buildDir, "invalidator")
	if _, err := goCommand("build", fmt.Sprint("-race=", raceDetector), "-o", path, daemon); err != nil {
		return "", err
	}
	// go test reuses a result until a file or folder that the test opened changes.
	// It does not see what the compiler opens.
	folders, err := goCommand("list", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", daemon)
	if err != nil {
		return "", err
	}
	for folder := range strings.SplitSeq(folders, "\n") {
		if _, err := os.ReadDir(folder); err != nil {
			return "", err
		}
	}
	return path, nil
})

func goCommand(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, &stderr)
	}
	return strings.TrimSpace(string(stdout)), nil
}
