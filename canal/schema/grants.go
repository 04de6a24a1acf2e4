package schema

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"invalidator/internal/mysqlconn"
)

// triggerGrants tells in which databases the account sees triggers.
type triggerGrants struct {
	global bool
	// patterns says, for each grant on databases, whether it includes TRIGGER.
	patterns map[*regexp.Regexp]bool
	revoked  map[string]bool
}

// triggerGrants reads SHOW GRANTS, which unlike information_schema covers roles.
func (l *loader) triggerGrants(ctx context.Context) (triggerGrants, error) {
	grants := triggerGrants{patterns: map[*regexp.Regexp]bool{}, revoked: map[string]bool{}}
	onDatabases := map[string]bool{}
	err := mysqlconn.EachRow(ctx, l.db, func(row []string) {
		r := newReader(row[0], "", dialect{l.Host, modeANSIQuotes})
		granted := r.at("grant")
		r.skipTo("trigger", "all", "on")
		triggers := !r.at("on")
		r.skipTo("on")
		r.next()
		if r.accept("*", ".", "*") {
			grants.global = grants.global || granted && triggers
		} else if database := l.Host.Fold(r.take()); !r.accept(".", "*") {
			return
		} else if granted {
			onDatabases[database] = onDatabases[database] || triggers
		} else if triggers {
			grants.revoked[database] = true
		}
	}, "SHOW GRANTS")
	if err != nil {
		return grants, fmt.Errorf("read the account's grants: %w", err)
	}
	wildcards := strings.NewReplacer(`\\_`, "_", `\\%`, "%", "_", ".", "%", ".*")
	for pattern, triggers := range onDatabases {
		if matcher, err := regexp.Compile("^" + wildcards.Replace(regexp.QuoteMeta(pattern)) + "$"); err == nil {
			grants.patterns[matcher] = triggers
		}
	}
	return grants, nil
}

// cover is true only if it is sure: of several grants that match, the server uses one.
func (g triggerGrants) cover(database string) bool {
	if g.global {
		return !g.revoked[database]
	}
	covered := false
	for pattern, triggers := range g.patterns {
		if pattern.MatchString(database) {
			if covered = triggers; !covered {
				break
			}
		}
	}
	return covered
}
