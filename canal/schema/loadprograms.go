package schema

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"invalidator/internal/mysqlconn"
)

// loadPrograms adds the views, triggers and routines that are missing. Those
// of any database count, since they can write to a watched one.
func (l *loader) loadPrograms(ctx context.Context) error {
	var listed [][]string
	for _, query := range []string{
		`SELECT 'view', TABLE_SCHEMA, TABLE_NAME, VIEW_DEFINITION, 'ANSI_QUOTES', '', '' FROM information_schema.VIEWS WHERE TABLE_SCHEMA`,
		`SELECT 'trigger', TRIGGER_SCHEMA, TRIGGER_NAME, ACTION_STATEMENT, SQL_MODE, EVENT_OBJECT_TABLE, EVENT_MANIPULATION
			FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA`,
		`SELECT ROUTINE_TYPE, ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_DEFINITION, SQL_MODE, '', '' FROM information_schema.ROUTINES WHERE ROUTINE_SCHEMA`,
	} {
		err := mysqlconn.EachRow(ctx, l.db, func(row []string) { listed = append(listed, slices.Clone(row)) },
			query+" NOT IN ('sys', 'information_schema', 'performance_schema')")
		if err != nil {
			return fmt.Errorf("list views, triggers and routines: %w", err)
		}
	}
	for _, row := range listed {
		if err := l.loadProgram(ctx, row); err != nil {
			return fmt.Errorf("read %s %s.%s: %w", strings.ToLower(row[0]), row[1], row[2], err)
		}
	}
	return nil
}

func (l *loader) loadProgram(ctx context.Context, row []string) error {
	kind, name, body := programKind(strings.ToLower(row[0])), l.Host.FoldName(Name{row[1], row[2]}), row[3]
	p := &program{programID: identify(kind, name), Hidden: body == ""}
	if l.programs[p.programID] != nil {
		return nil
	}
	l.programs[p.programID] = p
	d := dialect{Server: l.Host}
	for mode, bit := range map[string]uint64{"ANSI_QUOTES": modeANSIQuotes, "NO_BACKSLASH_ESCAPES": modeNoBackslashEscapes} {
		if strings.Contains(row[4], mode) {
			d.sqlMode |= bit
		}
	}
	if kind == trigger {
		p.On, p.Events = Name{name.Database, l.Host.Fold(row[5])}, newReader(row[6], "", d).events()
	}
	if kind == view || !strings.ContainsAny(body, `'"`) {
		p.read(newReader(body, name.Database, d))
		return nil
	}
	// information_schema resolves the escapes in a body's strings, which hides where they end.
	p.Hidden = true
	err := mysqlconn.EachRow(ctx, l.db, func(shown []string) {
		r := newReader(shown[2], name.Database, d)
		r.skipTo(string(kind))
		if written, _ := r.program(); written != nil {
			p.Hidden, p.Writes, p.Uses = written.Hidden, written.Writes, written.Uses
		}
	}, "SHOW CREATE "+row[0]+" "+Name{row[1], row[2]}.Quoted())
	if refused := mysqlconn.Code(err) != 0; refused {
		return nil
	}
	return err
}
