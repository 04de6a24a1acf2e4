package servers

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

func (r recipe) fromConda() (program, error) {
	dir, err := cached(strings.ReplaceAll(r.conda, "=", "-"), func(dir string) error {
		for _, name := range []string{"micromamba", "mamba", "conda"} {
			if tool, err := exec.LookPath(name); err == nil {
				log.Printf("installing %s from conda-forge into %s", r.title, dir)
				return run(exec.Command(tool, "create", "--yes", "--quiet", "--prefix", filepath.Join(dir, "env"),
					"--override-channels", "--channel", "conda-forge", r.conda))
			}
		}
		return errors.New("found no micromamba, mamba or conda to install it with")
	})
	if err != nil {
		return program{}, err
	}
	return r.under(filepath.Join(dir, "env"), nil)
}

// fromDebian unpacks the packages instead of installing them, which needs no
// root and sets up no service.
func (r recipe) fromDebian() (program, error) {
	dir, err := cached("debian-"+r.debian[0], func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return errors.New("found no apt-get to download it with")
		}
		log.Printf("unpacking %s from Debian's packages into %s", r.title, dir)
		return unpackDebian(dir, r.debian)
	})
	if err != nil {
		return program{}, err
	}
	var libraries []string
	for _, pattern := range []string{"lib/*-linux-*", "usr/lib/*-linux-*"} {
		found, _ := filepath.Glob(filepath.Join(dir, pattern)) // the patterns are well formed
		libraries = append(libraries, found...)
	}
	return r.under(filepath.Join(dir, "usr"), []string{"LD_LIBRARY_PATH=" + strings.Join(libraries, ":")})
}

var plannedInstall = regexp.MustCompile(`(?m)^Inst (\S+)`)

// unpackDebian unpacks the packages and whatever they need that the system lacks.
func unpackDebian(dir string, packages []string) error {
	plan, err := exec.Command("apt-get", append([]string{"install", "--simulate", "--no-install-recommends"}, packages...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("apt-get cannot resolve %s (try apt-get update): %w\n%s", packages[0], err, tail(plan))
	}
	wanted := slices.Clone(packages)
	for _, match := range plannedInstall.FindAllStringSubmatch(string(plan), -1) {
		if !slices.Contains(wanted, match[1]) {
			wanted = append(wanted, match[1])
		}
	}
	download := exec.Command("apt-get", append([]string{"download"}, wanted...)...)
	download.Dir = dir
	if err := run(download); err != nil {
		return fmt.Errorf("download %s (try apt-get update): %w", packages[0], err)
	}
	archives, err := filepath.Glob(filepath.Join(dir, "*.deb"))
	if err != nil {
		return err
	}
	for _, archive := range archives {
		if err := run(exec.Command("dpkg", "--extract", archive, dir)); err != nil {
			return err
		}
		if err := os.Remove(archive); err != nil {
			return err
		}
	}
	return nil
}

// under returns the recipe's program from an installation prefix.
func (r recipe) under(prefix string, env []string) (program, error) {
	for _, bin := range []string{"bin", "sbin"} {
		if p := (program{filepath.Join(prefix, bin, r.executable), env}); r.versions.MatchString(p.version()) {
			return p, nil
		}
	}
	return program{}, fmt.Errorf("%s holds no working %s", prefix, r.title)
}
