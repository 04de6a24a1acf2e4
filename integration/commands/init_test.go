package commands

import (
	"strings"
)

func testInit(s session) {
	s.SQL(strings.ReplaceAll(`
		CREATE TABLE users(id INT PRIMARY KEY, email VARCHAR(40) UNIQUE, token BINARY(2) UNIQUE, weight DOUBLE UNIQUE);
		CREATE TABLE pairs(a INT, b DATE, PRIMARY KEY (a, b));
		CREATE TABLE notes(id INT PRIMARY KEY, user INT, FOREIGN KEY (user) REFERENCES users(id) ON DELETE CASCADE);
		CREATE TABLE ~o.d: "d" #~~é~(~a|{b}~~ c~ INT PRIMARY KEY, ~ {id}~ INT UNIQUE);
		CREATE TABLE ~st*r~(id INT PRIMARY KEY); CREATE TABLE ~no
key~(n INT);
		CREATE VIEW everyone AS SELECT * FROM users`, "~", "`"))
	s.Rules(s.run("init shop", 0, "table: shop.users", `# "shop.no\nkey" has no usable`, "the key weight is left out", "# shop.st*r", "!everyone", "!sweep: true"))
	s.run("check", 0, "rules: 4, tables: 4")
	s.Cache("users:1", "users:email:a@b", "users:token:6100", "pairs:1:2025-03-04", "o.d: \"d\" #`é:5", "users:2")
	daemon := s.Start()
	s.SQL("INSERT INTO users VALUES (1, 'a@b', 'a', 1); INSERT INTO pairs VALUES (1, '2025-03-04'); INSERT INTO `o.d: \"d\" #``é` VALUES (5, 6)")
	s.Gone("users:1", "users:email:a@b", "users:token:6100", "pairs:1:2025-03-04", "o.d: \"d\" #`é:5")
	s.Kept("users:2")
	daemon.Stop()

	if s.MySQL.Flavor == "mariadb" {
		s.SQL(`CREATE TABLE hidden(id INT PRIMARY KEY) WITH SYSTEM VERSIONING;
			CREATE TABLE shown(id INT PRIMARY KEY, a TIMESTAMP(6) AS ROW START, z TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME(a, z)) WITH SYSTEM VERSIONING`)
		s.run("init shop", 0, `"hidden:{id}"`, `"shown:{id}"`)
	}
	s.run("init shpo", 1, "no table", "GRANT SELECT")
	s.SQL("CREATE TABLE codes(id INT PRIMARY KEY, code INT UNIQUE); SET GLOBAL binlog_row_image = 'MINIMAL'")
	defer s.SQL("SET GLOBAL binlog_row_image = 'FULL'")
	s.Rules(s.run("init shop --json", 0))
	s.run("check", 0, "binlog_row_image=MINIMAL")
}

func testSakila(s session) {
	s.LoadSakila()
	s.Rules(s.run("init sakila", 0) + "  - {name: title, table: sakila.film, keys: ['film:{film_id}'], verify: {title: $.title, rental_rate: $.rate}}\n")
	s.set("film:1", `{"title": "ACADEMY DINOSAUR", "rate": 0.99}`)
	s.Cache("actor:1", "actor:2")
	s.run("check", 0, "actor:{actor_id}: 2 of 200 sampled keys exist", "0 errors")
	s.run("explain film_actor actor_id=1 film_id=23", 0, "UNLINK film_actor:1:23", "16 rules")
	s.run("verify", 0, "skipping 16 rules")
	s.Start()
	s.SQL("UPDATE sakila.film SET rental_rate = 1.99 WHERE film_id = 1")
	s.Gone("film:1")
}

func testGoZero(s session) {
	s.SQL(`CREATE TABLE user_info(id BIGINT PRIMARY KEY, mobile_no VARCHAR(11) UNIQUE, nick VARCHAR(9) DEFAULT '' UNIQUE,
		class INT, full_name VARCHAR(9) NOT NULL, born DATE UNIQUE, UNIQUE (class, full_name))`)
	s.Rules(s.run("init shop --preset go-zero", 0, "the key born is left out"))
	s.run("explain user_info id=7 mobile_no=138 nick=al class=3 full_name=Al", 0, "cache:shop:userInfo:id:7",
		`"cache:shop:userInfo:mobileNo:{138 true}"`, "cache:shop:userInfo:nick:al", `"cache:shop:userInfo:class:fullName:{3 true}:Al"`)
	s.run("explain user_info id=7 mobile_no=NULL nick=al class=NULL full_name=Al", 0,
		`"cache:shop:userInfo:mobileNo:{ false}"`, `"cache:shop:userInfo:class:fullName:{0 false}:Al"`, "!true")
}

func testWordPress(s session) {
	s.run("init shop --preset wordpress", 1)
	s.SQL(`CREATE TABLE wp_posts(ID BIGINT PRIMARY KEY); CREATE TABLE wp_postmeta(meta_id BIGINT PRIMARY KEY, post_id BIGINT);
		CREATE TABLE wp_options(option_id INT PRIMARY KEY, option_name VARCHAR(191) UNIQUE); CREATE TABLE wp_users(ID INT PRIMARY KEY);
		CREATE TABLE wp_plugin_options(x INT); CREATE TABLE options(x INT); CREATE TABLE forum_posts(ID INT)`)
	s.Rules(s.run("init shop --preset wordpress", 0, "wp:posts:{ID}", "wp:post_meta:{post_id}", "wp:posts:last_changed", "!incr", "!plugin_options", "!shop.options", "!forum"))
	s.run("explain wp_options option_name=a:b", 0, "UNLINK wp:options:a-b", "UNLINK wp:options:alloptions")

	s.SQL("CREATE TABLE wp_7_posts LIKE wp_posts; CREATE TABLE wp_7_options LIKE wp_options")
	s.Rules(s.run("init shop --preset wordpress", 0, "wp_{blog}_posts", "1:posts:{ID}", `":users:{ID}"`, "7:options:alloptions", "!wp_{blog}_options"))
	s.run("explain wp_7_posts id=3", 0, "UNLINK 7:posts:3")
}
