package rows

import (
	"fmt"
	"strings"
)

// summary shows changes as their images and, after "~", the columns that changed.
func summary(changes []Change) string {
	var parts []string
	for _, c := range changes {
		text := fmt.Sprint(c.Before, c.After)
		for i, column := range c.Selection.Table.Columns {
			if c.Op == Update && (c.Changed == nil || c.Changed.Has(i)) {
				text += " ~" + column.Name
			}
		}
		parts = append(parts, strings.ReplaceAll(text, `"`, ""))
	}
	return strings.Join(parts, "; ")
}

func testImages(s server) {
	const (
		plain     = "CREATE TABLE t(id INT PRIMARY KEY, n INT, b TEXT); INSERT INTO t VALUES (1,2,'x')"
		documents = `CREATE TABLE t(id INT PRIMARY KEY, a JSON, b JSON, n INT); INSERT INTO t VALUES (1,'[1]','["some long text, some long text", 1]',2)`
		long      = `[\some long text, some long text\, 1]`
	)
	type imageCase struct{ setup, write, want string }
	cases := []imageCase{
		{plain, "UPDATE t SET n=NULL; UPDATE t SET b='y'; DELETE FROM t", "[1 2 x] [1 NULL x] ~n; [1 NULL x] [1 NULL y] ~b; [1 NULL y] []"},
		{plain, "SET binlog_row_image=MINIMAL; UPDATE t SET n=3; UPDATE t SET id=4; DELETE FROM t", "[1 ? ?] [1 3 ?] ~n; [1 ? ?] [4 ? ?] ~id; [4 ? ?] []"},
		{plain, "SET binlog_row_image=NOBLOB; UPDATE t SET n=3; UPDATE t SET b='y'", "[1 2 ?] [1 3 ?] ~n; [1 3 ?] [1 3 y] ~b"},
		{"CREATE TABLE t(id INT, v INT AS (id+1) VIRTUAL); INSERT INTO t(id) VALUES (1)", "UPDATE t SET id=5; DELETE FROM t", "[1 2] [5 6] ~id ~v; [5 6] []"},
		{"CREATE TABLE t(id INT) PARTITION BY HASH(id) PARTITIONS 2; INSERT INTO t VALUES (1)", "UPDATE t SET id=2", "[1] [2] ~id"},
	}
	if s.mariaDB() {
		cases = append(cases,
			imageCase{"CREATE TABLE t(id INT, b TEXT, UNIQUE(b)) WITH SYSTEM VERSIONING; INSERT INTO t VALUES (1,'x')",
				"UPDATE t SET id=2; DELETE FROM t", "[1 x] [2 x] ~id; [] [1 x]; [2 x] [2 x] ~id ~b"},
			imageCase{plain, "SET GLOBAL log_bin_compress=ON, GLOBAL log_bin_compress_min_len=10; UPDATE t SET n=3; DELETE FROM t; SET GLOBAL log_bin_compress=OFF",
				"[1 2 x] [1 3 x] ~n; [1 3 x] []"})
	} else {
		cases = append(cases,
			imageCase{"CREATE TABLE t(id INT, b CHAR(1), INDEX((id+1)), INDEX((UPPER(b)))); INSERT INTO t VALUES (1,'x')", "UPDATE t SET id=2", "[1 x] [2 x] ~id"},
			imageCase{"CREATE TABLE t(n INT DEFAULT 1)", "SET binlog_row_image=MINIMAL; INSERT INTO t VALUES ()", "[] [?]"},
			imageCase{documents, "SET binlog_row_value_options=PARTIAL_JSON; UPDATE t SET b=JSON_SET(b,'$[1]',2), n=3", "[1 [1] " + long + " 2] [1 [1] ? 3] ~b ~n"},
			imageCase{documents, "SET binlog_row_image=MINIMAL; UPDATE t SET b=JSON_SET(b,'$[1]',2), n=3", "[1 ? ? ?] [1 ? ? 3] ~b ~n"})
	}
	for _, c := range cases {
		s.exec("SET binlog_row_image=FULL; DROP TABLE IF EXISTS t;" + c.setup)
		m, events := s.log(c.write)
		if got := summary(s.decode(s.table(), m, events)); got != c.want {
			s.t.Errorf("%s:\n got %s\nwant %s", c.write, got, c.want)
		}
	}
}
