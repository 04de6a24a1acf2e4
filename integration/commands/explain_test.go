package commands

import "invalidator/internal/explain"

func testExplain(s session) {
	s.SQL(`CREATE TABLE t(id INT PRIMARY KEY, sku VARCHAR(20), price DECIMAL(5,2), state ENUM('live','draft'), raw BINARY(2));
		CREATE TABLE other(t INT, seller INT); INSERT INTO t VALUES (1, 'stored', 1, 'live', 'a'); INSERT INTO other VALUES (1, 44)`)
	s.Rules(`rules:
  - {name: main, table: shop.t, sweep: false, keys: ['t:{id}', 's:{sku}', 'p:{price}', 'r:{raw|hex}']}
  - {name: live, table: shop.t, where: {state: live}, keys: [{incr: gen}]}
  - {name: hidden, table: shop.t, secret: true, keys: ['private:{id}']}
  - {name: seller, table: shop.t, lookup: 'SELECT seller FROM other WHERE t = :id', keys: ['seller:{seller}']}
  - {name: elsewhere, table: shop.other, keys: ['o:{t}']}`)
	s.run("explain shop.t ID=2 sku=a,b=\x1b price=4.9 state=draft raw=0xff", 0,
		"UNLINK t:2", `UNLINK "s:a,b=\x1b"`, "UNLINK p:4.90", "UNLINK r:ff00", "UNLINK <secret>", "!private",
		"its where does not list this state", "it is for shop.other", "its lookup gives no key")
	s.run("explain t id=1", 0, "UNLINK s:stored", "INCR gen", "UNLINK seller:44", "stored row")
	s.run("explain t id=2 price=NULL", 0, "withheld", "unknown: sku, state, raw", "!p:")
	if report := runJSON[explain.Report](s, "explain t id=1 state=draft", 0); len(report.Matched) != 3 || len(report.Skipped) != 2 {
		s.t.Errorf("got %+v", report)
	}
	s.run("explain shop.tt id=1", 1, `did you mean "shop.t"`)
	s.run("explain t idd=1", 1, `did you mean "id"`)
	s.run("explain t id=x", 1, "cannot hold")
	s.run("explain t id", 1, "COLUMN=VALUE")
}

// testExplainFindsRows names stored rows by values that SQL would read otherwise.
func testExplainFindsRows(s session) {
	s.SQL(`SET time_zone = '+00:00';
		CREATE TABLE t(id INT PRIMARY KEY, name VARCHAR(9), size ENUM('2','1') UNIQUE, raw BINARY(2) UNIQUE, at TIMESTAMP NULL UNIQUE);
		INSERT INTO t VALUES (16, 'wanted', '1', 'a', '2025-01-02 00:00:00'), (0, 'wrong', '2', 'b', '2025-01-02 08:00:00')`)
	s.Rules("{timezone: '+08:00', rules: [{table: 'shop.t*', sweep: false, keys: ['t:{name}']}]}")
	for _, key := range []string{"id=0x10", "size=1", "raw=a", "at=2025-01-02T08:00"} {
		s.run("explain t "+key, 0, "UNLINK t:wanted")
	}
	if s.MySQL.Flavor == "mariadb" {
		s.SQL(`CREATE TABLE timed(id INT PRIMARY KEY, name VARCHAR(9), a TIMESTAMP(6) AS ROW START, z TIMESTAMP(6) AS ROW END,
			PERIOD FOR SYSTEM_TIME(a, z)) WITH SYSTEM VERSIONING; INSERT INTO timed(id, name) VALUES (1, 'wanted')`)
		s.run("explain timed id=1", 0, "UNLINK t:wanted")
	}
}
