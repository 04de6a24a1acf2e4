package rows

import (
	"reflect"

	"invalidator/canal/schema"
)

// testLayouts offers a table's rows the layout that it had before a change.
func testLayouts(s server) {
	const columns = "id INT, a VARCHAR(10), d DECIMAL(6,2), e ENUM('x','y'), at TIME(2), b BLOB"
	defer s.exec("SET GLOBAL binlog_row_metadata=DEFAULT")
	alter := func(change string) (stale *schema.Table, m *TableMap, events []event) {
		s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t(" + columns + ")")
		stale = s.table()
		m, events = s.log("ALTER TABLE t " + change + "; INSERT INTO t(id, e) VALUES (1, 2)")
		return stale, m, events
	}

	s.exec("SET GLOBAL binlog_row_metadata=MINIMAL")
	for _, change := range []string{
		"ADD n INT", "DROP b", "MODIFY id BIGINT", "MODIFY id INT UNSIGNED", "MODIFY a VARCHAR(11)", "MODIFY a VARCHAR(10) FIRST",
		"MODIFY a VARCHAR(10) CHARSET utf32", "MODIFY d DECIMAL(6,3)", "MODIFY e SET('x','y')", "MODIFY at TIME(1)", "MODIFY b TEXT", "MODIFY b LONGBLOB",
	} {
		stale, m, _ := alter(change)
		if _, ok := m.Layout(stale); ok {
			s.t.Errorf("the old layout was accepted after %s", change)
		}
	}
	stale, m, _ := alter("COMMENT 'same columns'")
	stale.Uncertain = true
	for _, known := range []*schema.Table{nil, stale} {
		if _, ok := m.Layout(known); ok {
			s.t.Errorf("a layout was made of %v and minimal metadata", known)
		}
	}

	s.exec("SET GLOBAL binlog_row_metadata=FULL")
	stale, m, events := alter("RENAME COLUMN a TO z, MODIFY e ENUM('y','x')")
	stale.ForeignKeys = []schema.ForeignKey{{Name: "kept"}}
	built, ok := m.Layout(stale)
	if !ok || built.ColumnIndex("z") != 1 || !reflect.DeepEqual(built.Former, stale.Columns[1:2]) || len(built.ForeignKeys) != 1 {
		s.t.Fatalf("built %+v, %v", built, ok)
	}
	if got, want := summary(s.decode(built, m, events)), "[] [1 NULL NULL x NULL NULL]"; got != want {
		s.t.Errorf("got %s, want %s", got, want)
	}

	if s.mariaDB() {
		stale, m, _ = alter("ADD u UUID")
		if _, ok := m.Layout(stale); ok {
			s.t.Error("a UUID, which is logged as BINARY(16), was given a kind")
		}
		uncertain := s.table()
		uncertain.Uncertain = true
		if built, ok := m.Layout(uncertain); !ok || built.Uncertain || built.Columns[6].Kind != schema.UUID {
			s.t.Errorf("built %+v, %v", built, ok)
		}
	}
}
