package schema

import (
	"database/sql"
	"fmt"
	"log/slog"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

// follower keeps a catalog current from a real server's binlog.
type follower struct {
	*testing.T
	server *servers.MySQL
	// account has the daemon's grants on shop.
	account *sql.DB
	session *sql.Conn
	stream  *replication.BinlogStreamer
	at      uint32
	catalog *Catalog
}

func TestOnServers(t *testing.T) {
	for _, flavor := range serverstest.Flavors(t) {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			server := serverstest.MySQL(t, flavor, "--log-bin-trust-function-creators=1")
			for _, test := range []struct {
				name string
				run  func(*follower)
			}{
				{"scripts", testScripts}, {"random DDL", testRandomDDL}, {"programs", testPrograms},
				{"grants", testGrants}, {"reloading", testReloading}, {"descriptions", testDescriptions},
			} {
				t.Run(test.name, func(t *testing.T) { test.run(follow(t, server)) })
			}
		})
	}
}

func follow(t *testing.T, server *servers.MySQL) *follower {
	f := &follower{T: t, server: server}
	f.session = must(server.DB.Conn(t.Context()))
	t.Cleanup(func() { f.session.Close() })
	f.exec(`SET foreign_key_checks = 0; DROP DATABASE IF EXISTS shop; DROP DATABASE IF EXISTS other;
		SET foreign_key_checks = 1, binlog_format = ROW, sql_mode = DEFAULT;
		CREATE DATABASE shop CHARSET utf8mb4; CREATE DATABASE other; USE shop`)
	f.account = f.connect("daemon", "SELECT, TRIGGER, SHOW VIEW ON shop.*")
	f.catalog = f.load(f.account)

	address := netip.MustParseAddrPort(server.Addr)
	config := replication.BinlogSyncerConfig{
		ServerID: 7, Host: address.Addr().String(), Port: address.Port(), User: "root", Logger: slog.New(slog.DiscardHandler),
	}
	if server.Flavor == servers.MariaDB {
		config.Flavor = mysql.MariaDBFlavor
	}
	syncer := replication.NewBinlogSyncer(config)
	t.Cleanup(syncer.Close)
	start := f.end()
	f.stream, f.at = must(syncer.StartSync(start)), start.Pos
	return f
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *follower) connect(user string, grants ...string) *sql.DB {
	f.exec(fmt.Sprintf("DROP USER IF EXISTS %s; CREATE USER %[1]s", user))
	for _, grant := range grants {
		f.exec("GRANT " + grant + " TO " + user)
	}
	db := must(sql.Open("mysql", user+"@tcp("+f.server.Addr+")/"))
	f.Cleanup(func() { db.Close() })
	return db
}

func (f *follower) exec(script string) {
	f.Helper()
	if _, err := f.session.ExecContext(f.Context(), script); err != nil {
		f.Fatalf("%s: %v", script, err)
	}
}

func (f *follower) load(db *sql.DB) *Catalog { return must(Load(f.Context(), db, shop{})) }

func (f *follower) end() mysql.Position {
	file, offset, err := f.server.BinlogPosition()
	if err != nil {
		f.Fatal(err)
	}
	return mysql.Position{Name: fmt.Sprintf("binlog.%06d", file), Pos: uint32(offset)}
}

// logged returns the statements that are new in the binlog.
func (f *follower) logged() (statements []Statement) {
	for end := f.end().Pos; f.at < end; {
		event := must(f.stream.GetEvent(f.Context()))
		f.at = max(f.at, event.Header.LogPos)
		if query, ok := event.Event.(*replication.QueryEvent); ok {
			statements = append(statements, Statement{string(query.Schema), query.Query, query.StatusVars})
		}
	}
	return statements
}

func (f *follower) catchUp() (widened string) {
	f.catalog, widened = applyEach(f.catalog, f.logged())
	return widened
}

// agrees compares the followed layouts with the server's.
func (f *follower) agrees(after string) {
	f.Helper()
	describe := func(c *Catalog) (lines []string) {
		for t := range c.Tables() {
			lines = append(lines, fmt.Sprintln(t.Name, t.Collation, t.Engine, t.Versioned, t.Uncertain))
			for i, column := range t.Columns {
				if column.Generated != "" {
					column.Generated = "yes"
				}
				lines = append(lines, fmt.Sprintf("%v %d %+v\n", t.Name, i, column))
			}
			for _, key := range t.ForeignKeys {
				lines = append(lines, fmt.Sprintf("%v %+v\n", t.Name, key))
			}
		}
		return lines
	}
	got, want := describe(f.catalog), describe(f.load(f.account))
	only := func(a, b []string) []string {
		return slices.DeleteFunc(slices.Clone(a), func(line string) bool { return slices.Contains(b, line) })
	}
	if !slices.Equal(got, want) {
		f.Fatalf("after %s\nfollowed:\n%v\nthe server has:\n%v", after, only(got, want), only(want, got))
	}
}

func testScripts(f *follower) {
	scripts := []string{
		"CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b), KEY ((id + 1)))|CREATE TABLE p (id INT PRIMARY KEY, a INT, b INT, UNIQUE (a, b))",
		"CREATE TABLE c (id SERIAL, x INT, y INT, FOREIGN KEY named (x, y) REFERENCES p (a, b) ON UPDATE SET NULL ON DELETE NO ACTION)",
		"CREATE TABLE i (pid INT REFERENCES p (id) ON DELETE CASCADE, `key` INT, CONSTRAINT FOREIGN KEY (`key`) REFERENCES p (id))",
		"ALTER TABLE p CHANGE a aa INT; RENAME TABLE p TO q, c TO cc; ALTER TABLE cc RENAME COLUMN x TO xx",
		"CREATE TABLE m (pid INT, FOREIGN KEY (pid) REFERENCES q (id)) ENGINE=MyISAM",
		"CREATE TABLE copied AS SELECT *, 'é' AS s, 1.5 AS d FROM q",
		"CREATE TEMPORARY TABLE q (z INT); ALTER TABLE q ADD y INT; CREATE TABLE liked LIKE q; DROP TABLE q",
		"ALTER DATABASE shop CHARSET latin1; CREATE TABLE l (s TEXT); ALTER DATABASE COLLATE utf8_bin; CREATE TABLE l2 (s CHAR)",
		"SET NAMES latin1; CREATE TABLE caf\xe9 (\xe9 ENUM('\xe9', '\x80')); CREATE TABLE \xe0 (a INT); DROP TABLE \xe0; SET NAMES utf8mb4",
		`SET sql_mode = 'ANSI'; CREATE TABLE "a""b" ("c d" REAL, v VARCHAR(70000)); SET sql_mode = DEFAULT`,
		"CREATE TABLE versioned (a INT /*!50000 , b INT */ /*!99999 , c INT */ /*M!100000 , d INT */ /*M!999999 , e INT */)",
		"CREATE TABLE parts (a INT) PARTITION BY RANGE (a) (PARTITION p0 VALUES LESS THAN (1), PARTITION p1 VALUES LESS THAN (2))",
		"SET sql_generate_invisible_primary_key = ON; CREATE TABLE gipk (a INT); ALTER TABLE gipk ADD b INT FIRST; SET sql_generate_invisible_primary_key = OFF|",
		"ALTER TABLE gipk MODIFY a INT FIRST|",
		"ALTER TABLE gipk ALTER my_row_id SET VISIBLE; ALTER TABLE gipk ADD c INT FIRST|",
		"CREATE TABLE alike (my_row_id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, a INT); ALTER TABLE alike ADD b INT FIRST",
		"|CREATE TABLE h (b TEXT COMPRESSED, t TEXT, u UUID, i INET6, UNIQUE (t)) WITH SYSTEM VERSIONING",
		"|SET system_versioning_alter_history = KEEP; ALTER TABLE h ADD z INT; ALTER TABLE h DROP SYSTEM VERSIONING",
		"|CREATE TABLE pd (a INT, s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING",
		"|CREATE OR REPLACE TABLE l (s TEXT COLLATE uca1400_ai_ci); CREATE SEQUENCE seq; ALTER TABLE parts CONVERT PARTITION p0 TO TABLE part0",
		"|SET binlog_alter_two_phase = ON; ALTER TABLE l ADD z INT, ALGORITHM=COPY; SET binlog_alter_two_phase = OFF",
		"DROP DATABASE shop; CREATE DATABASE shop; USE shop; CREATE TABLE t (s TEXT)",
	}
	for _, script := range scripts {
		if forMySQL, forMariaDB, differs := strings.Cut(script, "|"); differs {
			script = map[bool]string{false: forMySQL, true: forMariaDB}[f.catalog.Server().MariaDB]
		}
		if script != "" {
			f.exec(script)
			f.catchUp()
			f.agrees(script)
		}
	}
	f.exec("SET NAMES latin1; CREATE TABLE \xe8 SELECT 1 AS \xe9; SET NAMES utf8mb4")
	if f.catchUp(); f.catalog.Table(Name{"shop", "è"}) == nil {
		f.Error("a statement that the server wrote was read in the client's charset")
	}
}

func testPrograms(f *follower) {
	f.exec(strings.ReplaceAll(strings.SplitN(fixture, "\n", 3)[2], "\n", ";") + `;
		CREATE VIEW w AS SELECT u.n, (SELECT MAX(id) FROM p) AS top FROM u JOIN beat USING (id);
		CREATE TRIGGER r AFTER UPDATE ON beat FOR EACH ROW BEGIN SET @a = 'it''s \\'; UPDATE v SET m = 1; END;
		CREATE FUNCTION bump() RETURNS INT BEGIN INSERT INTO v VALUES (7, 7); RETURN 1; END;
		SET binlog_format = STATEMENT`)
	f.catchUp()
	const all = "c gc p u v"
	catalogs := []*Catalog{f.catalog, f.load(f.server.DB), f.load(f.account), f.load(f.connect("reader", "SELECT ON shop.*"))}
	for _, test := range []struct {
		sql string
		// want is by catalog: followed, and loaded by root, the daemon and a mere reader.
		want [4]string
	}{
		{"INSERT INTO beat VALUES (1, UNIX_TIMESTAMP())", [4]string{"", "", "", all}},
		{"UPDATE beat SET at = 2", [4]string{"v", "v", "v", all}},
		{"DELETE FROM p", [4]string{"c gc p", "c gc p", "c gc p", all}},
		{"UPDATE w SET n = 1", [4]string{"u v", "u v", "u v", all}},
		{"DO bump()", [4]string{"v", "v", all, all}},
		{"CREATE TABLE other.t (a INT); INSERT INTO other.t SELECT id FROM u", [4]string{}},
	} {
		f.exec(test.sql)
		events := f.logged()
		for i, c := range catalogs {
			if _, got := applyEach(c, events); got != test.want[i] || !c.IsView(Name{"shop", "w"}) {
				f.Errorf("with catalog %d, %s widens %q, want %q", i, test.sql, got, test.want[i])
			}
		}
	}
}

func testGrants(f *follower) {
	f.exec(`CREATE TABLE other.top (id INT PRIMARY KEY); CREATE TABLE other.unrelated (id INT);
		CREATE TABLE other.p (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES other.top (id) ON DELETE CASCADE);
		CREATE TABLE c (a INT, secret INT, pid INT, FOREIGN KEY (pid) REFERENCES other.p (id) ON DELETE SET NULL)`)
	names := func(c *Catalog) string {
		return strings.Join(widenedNames(Effect{Widened: slices.Collect(c.Tables())}), " ")
	}
	child := Name{"shop", "c"}
	if got := names(f.load(f.server.DB)); got != "p top c" {
		f.Errorf("root knows %s", got)
	}
	reader := f.load(f.connect("reader", "SELECT ON shop.*"))
	if keys := reader.Table(child).ForeignKeys; names(reader) != "p? c" || keys[0].OnDelete != SetNull || keys[0].OnUpdate != "" {
		f.Errorf("a reader knows %s, with keys %v", names(reader), keys)
	}
	if columns := f.load(f.connect("partial", "SELECT (a, pid) ON shop.c")).Table(child).Columns; len(columns) != 3 || columns[2].Name != "pid" {
		f.Errorf("with column grants the columns are %v", columns)
	}
	if !f.load(f.connect("pattern", "ALL ON `sh_%`.*")).TriggersVisible("shop") || reader.TriggersVisible("shop") {
		f.Error("the TRIGGER grant was misjudged")
	}
	if !reader.Server().MariaDB {
		f.exec(`SET sql_generate_invisible_primary_key = ON; CREATE TABLE g (a INT); SET sql_generate_invisible_primary_key = OFF;
			SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF`)
		hidden := f.load(f.connect("late", "SELECT ON shop.*"))
		f.exec("SET GLOBAL show_gipk_in_create_table_and_information_schema = ON")
		if g := (Name{"shop", "g"}); !reflect.DeepEqual(hidden.Table(g), f.load(f.account).Table(g)) {
			f.Errorf("a hidden primary key gives %+v", hidden.Table(g))
		}
	}
}

type everything struct{}

func (everything) WatchesDatabase(database string) bool {
	return database == "shop" || database == "other"
}
func (everything) Watches(Name) bool { return true }

func testReloading(f *follower) {
	ctx, root := f.Context(), f.server.DB
	u, v, w := Name{"shop", "u"}, Name{"shop", "v"}, Name{"shop", "w"}
	f.exec("CREATE TABLE u (a INT, b INT); CREATE TABLE v (a INT); CREATE TABLE w (a INT); CREATE TABLE other.t (a INT)")
	c := f.load(root)
	f.exec("ALTER TABLE u DROP b; DROP TABLE v")

	if same, added, err := c.Extend(ctx, root, shop{}); same != c || added != nil || err != nil {
		f.Errorf("Extend with the same scope added %v: %v", added, err)
	}
	if grown, added, err := c.Extend(ctx, root, everything{}); err != nil || !slices.Equal(added, []Name{{"other", "t"}}) || grown.Table(u) != c.Table(u) {
		f.Errorf("Extend added %v: %v", added, err)
	}
	if must(c.Refresh(ctx, root, v)) != c || must(c.Refresh(ctx, root, w)) != c {
		f.Error("Refresh changed the catalog for a table that is gone or unchanged")
	}
	reloaded := must(c.Reload(ctx, root, shop{}))
	for _, after := range []*Catalog{must(c.Refresh(ctx, root, u)), reloaded} {
		if t := after.Table(u); len(t.Columns) != 1 || len(t.Former) != 1 || after.Table(w) != c.Table(w) {
			f.Errorf("u is %+v, and w may have moved", t)
		}
	}
	if reloaded.Table(v) != nil || reloaded.Last(v) != c.Table(v) {
		f.Error("Reload did not retire v")
	}
}

func testDescriptions(f *follower) {
	if got, want := f.catalog.Server().LogsCascades, f.server.Flavor == servers.MySQL96; got != want {
		f.Errorf("LogsCascades is %v", got)
	}
	f.exec(`CREATE TABLE u (a INT UNSIGNED, b DECIMAL(6,2), t DATETIME(3), bin BINARY(2), e ENUM('x', '😀', 'why?'), s SET('x', '😀'),
		UNIQUE KEY ab (b, a), PRIMARY KEY (a), KEY (t)); INSERT INTO u (a, e, s) VALUES (1, 2, 2), (2, 3, 1)`)
	f.catchUp()
	f.agrees("emoji")
	keys := must(UniqueKeys(f.Context(), f.account, "shop"))
	if want := []UniqueKey{{"PRIMARY", []string{"a"}}, {"ab", []string{"b", "a"}}}; !reflect.DeepEqual(keys["u"], want) {
		f.Errorf("the keys are %v", keys)
	}
	result := must(f.account.Query("SELECT * FROM shop.u"))
	defer result.Close()
	var got []string
	for _, columnType := range must(result.ColumnTypes()) {
		c := ColumnOf(columnType)
		got = append(got, fmt.Sprint(c.Kind, " ", c.Unsigned, c.Length, c.Scale))
	}
	want := []string{"integer true 0 0", "decimal false 6 2", "datetime false 0 3", "binary false 0 0", "text false 0 0", "text false 0 0"}
	if !slices.Equal(got, want) || result.Err() != nil {
		f.Errorf("the result's columns are %q", got)
	}
}
