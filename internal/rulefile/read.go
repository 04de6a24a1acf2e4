// Package rulefile reads the rules file, checks it against the source, and watches it for changes.
package rulefile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"invalidator/cacheaside/bloom"
	"invalidator/internal/refusal"
	"invalidator/mapping"
)

// Read parses a rules file. Every error is a refusal.
func Read(path string) (*mapping.Rules, error) {
	text, err := contents(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%w; name the file with --rules, or draft one with invalidator init", err)
	}
	if err != nil {
		return nil, refusal.Of(fmt.Errorf("read the rules: %w", err))
	}
	rules, err := mapping.Parse(path, text)
	if err != nil {
		return nil, refusal.Of(err)
	}
	for _, rule := range rules.All() {
		if f := rule.Filter; f != nil {
			if err := (bloom.Filter{Name: f.Name, Capacity: int(f.Capacity), ErrorRate: f.ErrorRate}).Validate(); err != nil {
				return nil, refusal.Of(fmt.Errorf("%s:%d: %w", path, rule.Line, err))
			}
		}
	}
	return rules, nil
}

// contents reads just enough of an oversized file for it to be refused.
func contents(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, mapping.MaxFileSize+1))
}
