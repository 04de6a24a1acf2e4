package schema

import (
	"context"
	"fmt"
	"regexp"
	"strings"
)

// loadPrograms adds the views, triggers and routines that are missing. Those
// of any database count, since they can write to a watched one.
func (l *loader) loadPrograms(ctx context.Context) error {
	const notBuiltIn = " NOT IN ('sys', 'information_schema', 'performance_schema')"
	for _, query := range []string{
		`SELECT 'view', TABLE_SCHEMA, TABLE_NAME, VIEW_DEFINITION, '', '', '' FROM information_schema.VIEWS WHERE TABLE_SCHEMA`,
		`SELECT 'trigger', TRIGGER_SCHEMA, TRIGGER_NAME, ACTION_STATEMENT, SQL_MODE, EVENT_OBJECT_TABLE, EVENT_MANIPULATION
			FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA`,
		`SELECT ROUTINE_TYPE, ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_DEFINITION, SQL_MODE, '', '' FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA`,
	} {
		if err := eachRow(ctx, l.db, l.addProgram, query+notBuiltIn); err != nil {
			return fmt.Errorf("list views, triggers and routines: %w", err)
		}
	}
	return nil
}

func (l *loader) addProgram(row []string) {
	kind, name, body := programKind(strings.ToLower(row[0])), l.Host.foldName(Name{row[1], row[2]}), row[3]
	d := dialect{Server: l.Host}
	if kind == view || strings.Contains(row[4], "ANSI_QUOTES") {
		d.sqlMode |= modeANSIQuotes
	}
	p := &program{programID: identify(kind, name), Hidden: body == ""}
	if kind == trigger {
		p.On, p.Events = Name{name.Database, l.Host.fold(row[5])}, newReader(row[6], "", d).events()
	}
	// Servers show some bodies with the escapes in their strings resolved, and
	// others as written. What either reading finds counts.
	p.read(newReader(body, name.Database, d))
	if strings.Contains(body, `\`) {
		d.sqlMode |= modeNoBackslashEscapes
		p.read(newReader(body, name.Database, d))
	}
	if l.programs[p.programID] == nil {
		l.programs[p.programID] = p
	}
}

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
	err := eachRow(ctx, l.db, func(row []string) {
		r := newReader(row[0], "", dialect{l.Host, modeANSIQuotes})
		granted := r.at("grant")
		r.skipTo("trigger", "all", "on")
		triggers := !r.at("on")
		r.skipTo("on")
		r.next()
		if r.accept("*", ".", "*") {
			grants.global = grants.global || granted && triggers
		} else if database := l.Host.fold(r.take()); !r.accept(".", "*") {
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
