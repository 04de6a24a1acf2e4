package servers

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// newDataDir makes an initialised data directory by copying a cached one, which
// saves seconds on every start.
func newDataDir(data string, f Flavor, p program, extraArgs []string) error {
	// This option is fixed when the directory is initialised.
	fixed := slices.DeleteFunc(slices.Clone(extraArgs), func(arg string) bool {
		return !strings.HasPrefix(strings.ReplaceAll(arg, "_", "-"), "--lower-case-table-names")
	})
	identity := sha256.Sum256(fmt.Append(nil, p.version(), commonArgs(f, p, ""), fixed))
	template, err := cached(fmt.Sprintf("data-%s-%x", f, identity[:4]), func(dir string) error {
		return initialise(dir, f, p, fixed)
	})
	if err != nil {
		return fmt.Errorf("initialise %s: %w", f, err)
	}
	return os.CopyFS(data, os.DirFS(filepath.Join(template, "data")))
}

func initialise(dir string, f Flavor, p program, extraArgs []string) error {
	data := filepath.Join(dir, "data")
	args := slices.Concat(commonArgs(f, p, data), extraArgs, []string{"--tmpdir=" + dir})
	if f == MariaDB {
		installer := program{filepath.Join(p.prefix(), "bin", "mariadb-install-db"), p.env}
		if !exists(installer.path) { // the layout of MariaDB's own archives
			installer.path = filepath.Join(p.prefix(), "scripts", "mariadb-install-db")
		}
		return run(installer.command(append(args, "--auth-root-authentication-method=normal", "--skip-test-db", "--force")...))
	}
	if err := run(p.command(append(args, "--initialize-insecure")...)); err != nil {
		return err
	}
	// Without this file each copy draws a server UUID of its own.
	return os.Remove(filepath.Join(data, "auto.cnf"))
}
