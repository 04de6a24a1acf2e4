package servers

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

// cached returns the named folder of the user's cache, calling fill on an empty
// one unless an earlier call succeeded. Processes take turns, and none sees a
// folder that is partly filled.
func cached(name string, fill func(dir string) error) (string, error) {
	dir, marker, err := cachePaths(name)
	if err != nil {
		return "", err
	}
	if exists(marker) {
		return dir, nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o750); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if err := lock.Lock(); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer lock.Close()
	if exists(marker) {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.Mkdir(dir, 0o750); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(marker, nil, 0o600)
}

// cachePaths returns a folder of the user's cache, and the file that marks it as
// filled. A rename would not do: conda writes the folder's path into its programs.
func cachePaths(name string) (dir, marker string, err error) {
	root, err := os.UserCacheDir()
	dir = filepath.Join(root, "invalidator", name)
	return dir, filepath.Join(dir, ".complete"), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
