package schema

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"invalidator/internal/mysqlconn"
)

var (
	seed  = flag.Uint64("seed", 1, "seed of the random DDL")
	steps = flag.Int("steps", 80, "random DDL statements for each server")
)

var randomTypes = strings.Split(`INT|INT|INTEGER(5) UNSIGNED|TINYINT|BOOL|MIDDLEINT ZEROFILL|BIGINT|INT8 SIGNED|NUMERIC|DEC(7,2)|DECIMAL(9,2)|`+
	`FIXED(4)|FLOAT|FLOAT(30)|FLOAT(6,2)|DOUBLE PRECISION|REAL|BIT|BIT(9)|YEAR|DATE|TIME(2)|DATETIME|DATETIME(6)|TIMESTAMP(3) NULL|`+
	`CHAR|CHAR(5) BINARY|CHARACTER VARYING(3)|VARCHAR(20)|VARCHAR(40) CHARSET latin1|VARCHAR(9) COLLATE utf8mb4_bin|NCHAR(4)|NATIONAL VARCHAR(7)|`+
	`CHAR(3) ASCII|CHAR(3) UNICODE|CHAR(4) BYTE|VARCHAR(5) CHARACTER SET binary|BINARY(3)|VARBINARY(30)|TINYTEXT|TEXT|TEXT(70)|TEXT CHARSET utf8|`+
	`LONG|LONG VARCHAR|LONG VARBINARY|LONGTEXT|BLOB|BLOB(300)|JSON|POINT|GEOMETRYCOLLECTION|ENUM('1','é ')|ENUM('0','1','é','it''s','a\\b,')|`+
	`SET('1','b')|SET('1','c','b')|INT AS (id + 1)|INT GENERATED ALWAYS AS (id * 2) STORED`, "|")

// generator makes DDL that the server often accepts.
type generator struct {
	*rand.Rand
	catalog *Catalog
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) table() string { return g.pick("t0", "t1", "t2", "t3") }

func (g generator) newColumn() string { return fmt.Sprint("c", g.IntN(40)) }

func (g generator) column(table string) string {
	if t := g.catalog.Table(Name{"shop", table}); t != nil {
		if name := t.Columns[g.IntN(len(t.Columns))].Name; name != "id" {
			return g.pick(name, mysqlconn.Quote(strings.ToUpper(name)))
		}
	}
	return g.newColumn()
}

func (g generator) definition() string {
	return g.pick(randomTypes...) + g.pick("", "", "", " NOT NULL", " DEFAULT NULL", " COMMENT 'not null, first'", " INVISIBLE")
}

func (g generator) encoding() string {
	return g.pick("CHARSET latin1", "CHARACTER SET utf8mb4", "CHARSET utf8 COLLATE utf8_bin", "CHARSET utf8mb4 COLLATE utf8mb4_unicode_ci")
}

func (g generator) clause(table string) string {
	column, place := g.column(table), g.pick("", "", " FIRST", " AFTER "+g.column(table))
	return g.pick(
		"ADD "+g.newColumn()+" "+g.definition()+place,
		"ADD COLUMN "+g.newColumn()+" "+g.definition()+place,
		"ADD ("+g.newColumn()+" "+g.definition()+", "+g.newColumn()+" INT)",
		"DROP "+column,
		"MODIFY "+column+" "+g.definition()+place,
		"MODIFY COLUMN "+column+" "+g.definition()+place,
		"CHANGE "+column+" "+g.newColumn()+" "+g.definition()+place,
		"RENAME COLUMN "+column+" TO "+g.newColumn(),
		g.pick("DEFAULT ", "CONVERT TO ")+g.encoding(),
		g.pick("ADD INDEX ("+column+")", "COMMENT 'x'", "FORCE", "DROP PRIMARY KEY, ADD PRIMARY KEY (id, "+column+")"),
		g.pick("ADD ", "ADD CONSTRAINT fk ")+"FOREIGN KEY (id) REFERENCES "+g.table()+" (id)"+g.pick("", " ON DELETE CASCADE", " ON UPDATE CASCADE"),
		"DROP FOREIGN KEY "+g.pick("fk", table+"_ibfk_1"),
	)
}

func (g generator) statement(table string) string {
	if g.catalog.Table(Name{"shop", table}) == nil {
		return "CREATE TABLE " + table + g.pick(" LIKE "+g.table(),
			fmt.Sprintf(" (id INT PRIMARY KEY, a %s, b %s, c %s) %s", g.definition(), g.definition(), g.definition(), g.pick("", g.encoding())))
	}
	if g.IntN(15) == 0 {
		return g.pick("DROP TABLE "+table, fmt.Sprintf("RENAME TABLE %s TO tmp, %s TO %[1]s, tmp TO %[2]s", table, g.table()), "ALTER DATABASE "+g.encoding())
	}
	clauses := []string{g.clause(table)}
	for g.IntN(3) == 0 {
		clauses = append(clauses, g.clause(table))
	}
	return "ALTER TABLE " + table + " " + strings.Join(clauses, ", ")
}

// values returns the table's one row by column, after trying to give every column a value.
func (f *follower) values(table string, fill *generator) map[string]string {
	t := f.catalog.Table(Name{"shop", table})
	if t == nil {
		return nil
	}
	var names []string
	assignments := []string{"id = 1"}
	for _, c := range t.Columns {
		if names = append(names, c.Name); fill != nil && c.Name != "id" && c.Generated == "" && c.Kind != JSON && c.Kind != Spatial {
			assignments = append(assignments, c.Name+" = "+fill.pick("'1'", "NULL", "-70000.125", "'é😀 long text '", "'2024-02-03 04:05:06.789'"))
		}
	}
	if list := strings.Join(assignments, ", "); fill != nil {
		// The server refuses some rows, which leaves the old one or none.
		_, _ = f.session.ExecContext(f.Context(), "INSERT IGNORE INTO "+table+" SET "+list+" ON DUPLICATE KEY UPDATE "+list)
	}
	row := map[string]string{}
	err := mysqlconn.EachRow(f.Context(), f.server.DB, func(values []string) {
		for i, value := range values {
			row[strings.ToLower(names[i])] = value
		}
	}, "SELECT CONCAT('=', "+strings.Join(names, "), CONCAT('=', ")+") FROM shop."+table)
	if err != nil {
		f.Fatal(err)
	}
	return row
}

// testRandomDDL checks that following statements gives the server's layouts,
// and that a table whose values change is widened.
func testRandomDDL(f *follower) {
	g := generator{Rand: rand.New(rand.NewPCG(*seed, 0))}
	accepted := 0
	for range *steps {
		g.catalog = f.catalog
		table := g.table()
		statement := g.statement(table)
		before := f.values(table, &g)
		f.exec("SET sql_mode = " + g.pick("''", "'STRICT_ALL_TABLES'"))
		if _, err := f.session.ExecContext(f.Context(), statement); err != nil {
			continue
		}
		accepted++
		widened := strings.Fields(f.catchUp())
		if slices.Contains(widened, table+"?") && strings.Contains(statement, "CONVERT") {
			f.catalog = must(f.catalog.Refresh(f.Context(), f.account, Name{"shop", table}))
			continue
		}
		f.agrees(statement)
		for column, value := range f.values(table, nil) {
			if old, ok := before[column]; ok && old != value && !slices.Contains(widened, table) {
				f.Fatalf("%s changed %s from %q to %q and did not widen", statement, column, old, value)
			}
		}
	}
	if accepted < *steps/4 {
		f.Errorf("the server accepted only %d statements", accepted)
	}
}
