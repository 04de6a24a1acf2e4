package mapping

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

const wideTable = `CREATE TABLE t(id INT, team INT UNSIGNED, name VARCHAR(40), code VARCHAR(9) COLLATE utf8mb4_bin,
	state ENUM('new','Live'), tags SET('a','b','c'), price DECIMAL(8,2), big DECIMAL(30,0), u BINARY(16), at DATETIME(3),
	day DATE, took TIME, j JSON, f DOUBLE, views INT, flag TINYINT)`

func TestMap(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	for _, c := range []struct {
		name, rule    string
		before, after row
		want          string
	}{
		{"old and new", `keys: ["t:{id}", "g:{team}", all]`, row{"id": "1", "team": "5"}, row{"id": "2", "team": "5"}, "t:1; t:2; g:5; all"},
		{"NULL skips its key", `keys: ["t:{id}", "g:{team}:{views}"]`, nil, row{"id": "1", "team": null}, "t:1"},
		{"braces and case", `keys: ["u:{{{ID}}}:{ team }", "{{tag}}:{id}"]`, row{"id": "4", "team": "7"}, nil, "u:{4}:7; {tag}:4"},
		{"forms", `keys: [{key: h, field: "{id}"}, {key: "k:{id}"}, {tag: "ti:{id}", member_prefix: "k:"}, {incr: gen}, {publish: c, message: "t:{id}"}]`,
			nil, row{"id": "1"}, "HDEL h 1; k:1; MEMBERS OF ti:1 WITH PREFIX k:; INCR gen; PUBLISH c t:1"},
		{"forms widen", `keys: [{key: h, field: "{id}"}, {tag: "ti:{id}"}, {incr: "g:{id}"}, {publish: c, message: "{name}"}]`,
			nil, nil, "SWEEP HDEL h *; SWEEP UNLINK MEMBERS OF ti:*; SWEEP INCR g:*; PUBLISH c *"},
		{"a value is no wildcard", `sweep: false, keys: [{pattern: 'f:{name}:\*:*'}]`, nil, row{"name": "*"}, `SWEEP f:\*:\*:*`},
		{"a pattern's column is owed", `sweep: false, keys: [{pattern: "f:{id}:*"}, {pattern: "p:*"}]`, nil, nil, "OWED SWEEP f:*:*; SWEEP p:*"},
		{"known parts narrow a sweep", `keys: ["c:{team}:{id}", "g:{team}"]`, row{"team": "3"}, nil, "SWEEP c:3:*; g:3"},
		{"sweep false", `sweep: false, keys: ["t:{id}", all]`, nil, nil, "OWED SWEEP t:*; all"},
		{"sweep true", `sweep: true, keys: ["n:{name}", "{id}"]`, nil, nil, "SWEEP n:*; SWEEP *"},

		{"ignored", `ignore: [Views], keys: ["t:{id}"]`, row{"id": "1", "views": "1"}, row{"id": "1", "views": "2"}, ""},
		{"not only ignored", `ignore: views, keys: ["t:{id}"]`, row{"id": "1", "flag": "1"}, row{"id": "1", "flag": "2"}, "t:1"},
		{"a key's column counts", `ignore: [id], keys: ["t:{id}"]`, row{"id": "1"}, row{"id": "2"}, "t:1; t:2"},
		{"not in columns", `columns: [price], keys: ["t:{id}"]`, row{"id": "1", "flag": "1"}, row{"id": "1", "flag": "2"}, ""},
		{"where's column counts", `columns: [price], where: {flag: 1}, keys: ["t:{id}"]`, row{"id": "1", "flag": "1"}, row{"id": "1", "flag": "2"}, "t:1"},
		{"an insert always counts", `columns: [price], keys: ["t:{id}"]`, nil, row{"id": "1"}, "t:1"},
		{"where takes either row", `where: {flag: 1}, keys: ["t:{id}"]`, row{"id": "1", "flag": "0"}, row{"id": "2", "flag": "1"}, "t:1; t:2"},
		{"where takes one row whole", `where: {flag: 1, team: 1}, keys: [all]`, row{"flag": "1", "team": "0"}, row{"flag": "0", "team": "1"}, ""},
		{"unknown matches where", `where: {flag: 1}, keys: ["t:{id}"]`, row{"id": "1"}, nil, "t:1"},

		{"filter on insert", `where: {flag: 1}, filter: {name: ids, value: "p{id}"}`, nil, row{"id": "1", "flag": "0"}, "ADD TO FILTER ids p1"},
		{"filter on update", `filter: {name: ids, value: "{id}"}`, row{"id": "1"}, row{"id": "2"}, "ADD TO FILTER ids 2"},
		{"filter on delete", `filter: {name: ids, value: "{id}"}`, row{"id": "1"}, nil, ""},
		{"filter untouched", `filter: {name: ids, value: "{id}"}`, row{"flag": "1"}, row{"flag": "2"}, ""},
		{"filter unknown", `sweep: false, filter: {name: ids, value: "{name}"}`, nil, nil, "REBUILD FILTER ids"},
	} {
		t.Run(c.name, func(t *testing.T) {
			expect(t, mapOne(mustBind(t, catalog, "{table: shop.t, "+c.rule+"}"), catalog.Table(shop("t")), c.before, c.after), c.want)
		})
	}
}

func TestFilters(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	const id = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0e\x00\x00"
	for _, c := range [][4]string{
		{"name", "lower", "ÀB\xff", "àb\xff"},
		{"name", "replace(':', '-') | UPPER", "a:b:", "A-B-"},
		{"name", "replace('}|''','')", "a}|'b", "ab"},
		{"name", "md5", "", "d41d8cd98f00b204e9800998ecf8427e"},
		{"name", "sha1", "abc", "a9993e364706816aba3e25717850c26c9cd0d89d"},
		{"name", "sha256", "abc", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"},
		{"name", "default('none')|upper", null, "NONE"},
		{"name", "upper|default('none')", null, "none"},
		{"name", "default('none')", "", ""},
		{"name", "uuid", "0102030405060708090A0B0C0D0E0000", "01020304-0506-0708-090a-0b0c0d0e0000"},
		{"name", "uuid", "nonsense", null},
		{"u", "hex", id, "0102030405060708090a0b0c0d0e0000"},
		{"u", "uuid", id, "01020304-0506-0708-090a-0b0c0d0e0000"},
		{"u", "uuid('swap')", id, "05060708-0304-0102-090a-0b0c0d0e0000"},
		{"id", "mod(16)", "4097", "1"},
		{"id", "mod(16)", "-17", "-1"},
		{"id", "mod(16)", "-16", "0"},
		{"id", "div(1000)", "-999", "0"},
		{"id", "div(10)", "-1005", "-100"},
		{"price", "div(10)", "49.90", "4"},
		{"big", "div(7)", "700000000000000000000000000013", "100000000000000000000000000001"},
		{"big", "mod(1000000000000000000)", "99999999999999999999", "999999999999999999"},
		{"at", "date|replace('-','')", "2025-03-04 05:06:07.000", "20250304"},
		{"j", "json('$.a.b')", `{"a": {"b": "x\u00e9\""}}`, `xé"`},
		{"j", `json('$."a.b"[1]')|mod(10)`, `{"a.b": [1, 18446744073709551615]}`, "5"},
		{"j", "json('$.a')", `{"a": null}`, null},
		{"j", "json('$.a')|default(0)", `{}`, "0"},
	} {
		key := strconv.Quote("k:{" + c[0] + "|" + c[1] + "}")
		out := mapOne(mustBind(t, catalog, "{table: shop.t, sweep: false, keys: ["+key+"]}"), catalog.Table(shop("t")), nil, row{c[0]: c[2]})
		if c[3] == null {
			expect(t, out, "")
		} else {
			expect(t, out, Printable("k:"+c[3]))
		}
	}
}

func TestWhereComparesByType(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	for _, c := range []struct{ column, written, same, other string }{
		{"id", "010", "10", "8"},
		{"id", "[1, '2']", "2", null},
		{"id", "[null, 0x1F]", "31", "0"},
		{"id", "~", null, "0"},
		{"flag", "true", "1", "0"},
		{"price", "4.9", "4.90", "4.09"},
		{"big", "9007199254740993", "9007199254740993", "9007199254740992"},
		{"f", "1e21", "1000000000000000000000", "1"},
		{"name", "live", "LIVE", "lives"},
		{"code", "live", "live", "LIVE"},
		{"code", "007", "007", "7"},
		{"code", "no", "no", "0"},
		{"code", `"null"`, "null", null},
		{"state", "live", "Live", "new"},
		{"tags", `"c,a"`, "a,c", "a"},
		{"at", "2025-01-02", "2025-01-02 00:00:00.000", "2025-01-02 00:00:00.001"},
		{"at", "2025-01-02T03:04:05.6", "2025-01-02 03:04:05.600", "2025-01-02 03:04:05.006"},
		{"day", "2025-01-02", "2025-01-02", "2025-01-03"},
		{"took", `"9:30"`, "09:30:00", "00:09:30"},
		{"took", `"-9:30"`, "-09:30:00", "09:30:00"},
	} {
		rules := mustBind(t, catalog, fmt.Sprintf("{table: shop.t, keys: [hit], where: {%s: %s}}", c.column, c.written))
		t.Run(c.column+" "+c.written, func(t *testing.T) {
			expect(t, mapOne(rules, catalog.Table(shop("t")), nil, row{c.column: c.same}), "hit")
			expect(t, mapOne(rules, catalog.Table(shop("t")), nil, row{c.column: c.other}), "")
		})
	}
}

func TestTableWildcards(t *testing.T) {
	catalog := catalogOf(t, fullImage, "CREATE TABLE wp_7_posts(id INT)")
	rules := mustBind(t, catalog, `{table: "*.wp_{blog}_posts", keys: ["{blog|upper}:posts:{ID}"], where: {blog: [7, x_y]}}`)
	catalog = alter(catalog, "CREATE TABLE wp_x_y_posts(n INT, id INT); CREATE TABLE wp_9_posts(id INT)")
	expect(t, mapOne(rules, catalog.Table(shop("wp_x_y_posts")), nil, row{"id": "2"}), "X_Y:posts:2")
	expect(t, mapOne(rules, catalog.Table(shop("wp_7_posts")), nil, nil), "SWEEP 7:posts:*")
	expect(t, mapOne(rules, catalog.Table(shop("wp_9_posts")), nil, nil), "")
	for _, name := range []schema.Name{shop("wp_posts"), shop("WP_7_posts"), shop("wp_7_posts_old"), {Database: "invalidator", Table: "wp_7_posts"}} {
		if rules.Watches(name) {
			t.Errorf("%s is watched", name)
		}
	}
	if rules.WatchesDatabase("mysql") || !rules.WatchesDatabase("other") {
		t.Error("a wildcard should match all but the reserved databases")
	}

	folding := catalogOf(t, schema.Server{LowerCaseNames: true}, "CREATE TABLE Users(id INT)")
	rules = mustBind(t, folding, `{table: Shop.USERS, keys: [a]}`, `{table: "SHOP.U*", keys: [b]}`)
	expect(t, mapOne(rules, folding.Table(shop("users")), nil, nil), "a; b")
}

func TestLaterLayouts(t *testing.T) {
	catalog := catalogOf(t, fullImage, "CREATE TABLE t(id INT, team INT, n INT)")
	rules := mustBind(t, catalog, `{table: shop.t, keys: ["t:{id}", "g:{team}"], columns: [n]}`)
	after := func(statement string) *schema.Table { return alter(catalog, statement).Table(shop("t")) }

	expect(t, mapOne(rules, after("ALTER TABLE t DROP team"), nil, row{"id": "1"}), "t:1; SWEEP g:*")
	expect(t, mapOne(rules, after("ALTER TABLE t MODIFY team TEXT"), nil, nil), "SWEEP t:*; OWED SWEEP g:*")
	expect(t, mapOne(rules, after("ALTER TABLE t RENAME COLUMN n TO m"), row{"id": "1", "team": "2", "m": "1"}, row{"id": "1", "team": "2", "m": "2"}), "t:1; g:2")
	expect(t, mapOne(rules, &schema.Table{Name: shop("t")}, nil, nil), "SWEEP t:*; SWEEP g:*")

	unseen := mustBind(t, catalog, `{table: "shop.x*", keys: ["x:{id}", all]}`)
	expect(t, mapOne(unseen, &schema.Table{Name: shop("x1")}, nil, nil), "OWED SWEEP x:*; all")
}

func TestWiderNeedsTheRulesLeave(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	for policy, want := range map[string]string{"true": "SWEEP f:*:*", "false": "<nil>"} {
		rules := mustBind(t, catalog, `{table: shop.t, keys: [{pattern: "f:{id}:*"}], sweep: `+policy+"}")
		sweep := mapOne(rules, catalog.Table(shop("t")), nil, row{"id": "1"}).Invalidations[0].Sweeps[0]
		if got := fmt.Sprint(sweep.Wider); got != want {
			t.Errorf("sweep: %s: got %s, want %s", policy, got, want)
		}
	}
}

func TestMapperIsReused(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	rules := mustBind(t, catalog, `{table: shop.t, keys: ["t:{id}", all, {incr: gen}]}`)
	selection, mapper := rules.Select(catalog.Table(shop("t"))), rules.NewMapper()
	var changes []rows.Change
	for i := range 3000 {
		changes = append(changes, changeOf(selection, nil, row{"id": strconv.Itoa(i % 1000)}))
	}
	first := mapper.Map(changes).Invalidations[0]
	changes[0].After[0].Text[0] = '9'
	expect(t, mapper.Map(changes[:1]), "t:9; all; INCR gen")
	if keys := slices.Collect(first.Keys.All()); len(keys) != 1001 || len(first.Ops) != 1 || !slices.Contains(keys, "t:0") {
		t.Errorf("got %d keys and %d operations, starting %q", len(keys), len(first.Ops), keys[:3])
	}

	for range maxTasks + 1 {
		mapper.tasksFor(&rows.Change{Selection: &rows.Selection{Table: &schema.Table{}}})
	}
	if len(mapper.tasks) > maxTasks {
		t.Errorf("%d selections are kept", len(mapper.tasks))
	}
}

func TestRowsAreNotAllocatedFor(t *testing.T) {
	rules, changes := workload(t, `"p:{id}", "s:{sku|lower|md5}", {key: h, field: "{id|mod(16)}"}`, 1, 1)
	mapper := rules.NewMapper()
	if allocations := testing.AllocsPerRun(5, func() { mapper.Map(changes) }); allocations > float64(len(changes))/50 {
		t.Errorf("%v allocations for %d rows", allocations, len(changes))
	}
}

// workload has each of the rules match that many tables, and changes 10,000 rows of them all in turn.
func workload(t testing.TB, keys string, ruleCount, tablesEach int) (*Rules, []rows.Change) {
	var texts []string
	for i := range ruleCount {
		texts = append(texts, fmt.Sprintf(`{table: "shop.t%d_*", sweep: false, keys: [%s]}`, i, keys))
	}
	catalog := catalogOf(t, fullImage, "CREATE TABLE model(id INT, sku VARCHAR(20))")
	rules := mustBind(t, catalog, texts...)
	var selections []*rows.Selection
	for i := range ruleCount * tablesEach {
		table := *catalog.Table(shop("model"))
		table.Name = shop(fmt.Sprintf("t%d_%d", i%ruleCount, i))
		selections = append(selections, rules.Select(&table))
	}
	changes := make([]rows.Change, 10_000)
	for i := range changes {
		image := row{"id": strconv.Itoa(i), "sku": "SKU-" + strconv.Itoa(i)}
		changes[i] = changeOf(selections[i%len(selections)], image, image)
	}
	return rules, changes
}

func BenchmarkMap(b *testing.B) {
	const plain = `"product:{id}", "product:sku:{sku}"`
	for _, c := range []struct {
		name, keys        string
		rules, tablesEach int
	}{
		{"plain", plain, 1, 1},
		{"filters", `"product:{id|div(1000)}:{id}", "product:sku:{sku|lower}"`, 1, 1},
		{"1000 rules", plain, 1000, 1},
		{"10000 tables", plain, 1, 10_000},
	} {
		b.Run(c.name, func(b *testing.B) {
			rules, changes := workload(b, c.keys, c.rules, c.tablesEach)
			mapper := rules.NewMapper()
			mapper.Map(changes)
			b.ReportAllocs()
			for b.Loop() {
				mapper.Map(changes)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(changes)), "ns/row")
		})
	}
}
