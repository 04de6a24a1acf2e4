// Package casefile reads the test cases that integration/cases/README.md describes.
package casefile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"invalidator/internal/servers"
)

// Case is one heading and the steps under it.
type Case struct {
	Name    string
	Origin  string   // file:line
	Servers []string // prefixes of the flavors to run on; none means all
	Steps   []Step
}

// RunsOn reports whether the case applies to a server.
func (c Case) RunsOn(f servers.Flavor) bool {
	return len(c.Servers) == 0 ||
		slices.ContainsFunc(c.Servers, func(prefix string) bool { return strings.HasPrefix(string(f), prefix) })
}

// CheckedKeys returns every key that a gone or kept step names.
func (c Case) CheckedKeys() []string {
	var keys []string
	for _, step := range c.Steps {
		if step.Verb == Gone || step.Verb == Kept {
			keys = append(keys, step.Words...)
		}
	}
	return keys
}

// Parse returns the cases in text, the contents of the named file. Each is known
// to check something, and to start and stop the daemon in a possible order.
func Parse(file, text string) ([]Case, error) {
	var cases []Case
	for i, line := range strings.Split(text, "\n") {
		line = strings.TrimSpace(line)
		origin := fmt.Sprintf("%s:%d", file, i+1)
		var err error
		switch heading, isHeading := strings.CutPrefix(line, "## "); {
		case isHeading:
			var c Case
			c, err = parseHeading(heading)
			c.Origin = origin
			cases = append(cases, c)
		case line == "" || line[0] == '#':
		case len(cases) == 0:
			err = errors.New(`a step before the first "## name"`)
		default:
			var step Step
			step, err = parseStep(line)
			step.Origin = origin
			last := &cases[len(cases)-1]
			last.Steps = append(last.Steps, step)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", origin, err)
		}
	}
	for _, c := range cases {
		if err := c.validate(); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

var serverList = regexp.MustCompile(`^(.*?)\s*\[([^\[\]]*)\]$`)

func parseHeading(heading string) (Case, error) {
	match := serverList.FindStringSubmatch(heading)
	if match == nil {
		return Case{Name: heading}, nil
	}
	c := Case{Name: match[1], Servers: strings.Fields(strings.ReplaceAll(match[2], ",", " "))}
	for _, prefix := range c.Servers {
		if !slices.ContainsFunc(servers.Flavors, Case{Servers: []string{prefix}}.RunsOn) {
			return c, fmt.Errorf("%q begins none of %v", prefix, servers.Flavors)
		}
	}
	return c, nil
}

func (c Case) validate() error {
	var running, started, checks bool
	for _, step := range c.Steps {
		var possible bool
		switch step.Verb {
		case Start:
			possible, running, started = !running, true, true
		case Stop, Kill:
			possible, running = running, false
		case Settle:
			possible = running
		case Refused:
			possible, checks = !running, true
		case Gone, Kept:
			possible, checks = started, true
		default:
			possible, checks = true, checks || step.Reply != ""
		}
		if !possible {
			state := "is not running"
			if step.Verb == Start || step.Verb == Refused {
				state = "is running"
			}
			return fmt.Errorf("%s: %s while the daemon %s", step.Origin, step.Verb, state)
		}
	}
	if !checks {
		return fmt.Errorf("%s: the case checks nothing", c.Origin)
	}
	return nil
}
