package mapping

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

const family = `CREATE TABLE p(id INT PRIMARY KEY, n INT);
	CREATE TABLE c(id INT PRIMARY KEY, pid INT, FOREIGN KEY (pid) REFERENCES p(id) ON DELETE CASCADE);
	CREATE VIEW v AS SELECT id FROM p`

func TestBindRefuses(t *testing.T) {
	env := Environment{
		Catalog:   catalogOf(t, fullImage, wideTable+";"+family),
		Caches:    []string{"eu"},
		Unwatched: []string{"blog.posts"},
		Omitted:   map[schema.Name][]string{shop("p"): {"n"}},
		LookupColumns: map[string]Description{
			"found":  {Columns: []schema.Column{{Name: "seller", Kind: schema.Integer}, {Name: "id", Kind: schema.Integer}}},
			"failed": {Err: errors.New("no such table")},
		},
	}
	for rule, want := range map[string][]string{
		`table: shop.tt, keys: a`:                    {`rules.yaml:2: there is no table "shop.tt"`, "SELECT grant", `did you mean "shop.t"?`},
		`table: shop.T, keys: a`:                     {`did you mean "shop.t"?`},
		`table: blgo.posts, keys: a`:                 {`did you mean "blog.posts"?`},
		`table: shop.v, keys: a`:                     {"is a view"},
		`table: "shop.*", keys: "a:{pid}"`:           {`shop.p has no column "pid"`},
		`table: shop.t, keys: a, cache: ue`:          {`did you mean "eu"?`},
		"table: shop.t,\n keys: 'a:{naem}'":          {`rules.yaml:3: shop.t has no column "naem"; did you mean "name"?`},
		`table: shop.t, keys: a, ignore: view`:       {`did you mean "views"?`},
		`table: shop.t, keys: a, verify: {prize: p}`: {`did you mean "price"?`},
		`table: shop.t, keys: a, where: {state: nw}`: {`did you mean "new"?`},
		`table: shop.t, keys: a, where: {id: 1.5}`:   {`cannot hold "1.5"`},
		`table: shop.t, keys: a, where: {day: now}`:  {`cannot hold "now"`},
		`table: shop.t, keys: a, where: {j: 1}`:      {"only with null"},
		`table: shop.t, keys: "a:{f}"`:               {"double", "no one spelling"},
		`table: shop.t, keys: "a:{j|default(1)}"`:    {"|json("},
		`table: shop.t, keys: "a:{id|date}"`:         {"the filter date"},
		`table: shop.t, keys: "a:{price|mod(2)}"`:    {"the filter mod"},
		`table: shop.t, keys: "a:{{ID}}"`:            {"{{{ID}}}"},
		`table: "{id}.t", keys: "a:{id}"`:            {"both a column"},

		`table: shop.t, keys: "token:{name|lower}"`:                            {"sweep token:*.", "sweep: true", "sweep: false", "{name|md5}"},
		`table: shop.t, keys: "b:{u}"`:                                         {"sweep b:*."},
		`table: shop.t, keys: [{key: h, field: "{name}"}]`:                     {"the fields * of h"},
		`table: shop.t, keys: "{id}"`:                                          {"no literal text", `"t:{id}"`},
		`table: shop.c, keys: "c:{pid|mod(4)}:{id}"`:                           {"a delete in shop.p", "sweep c:{pid}:*.", "only from {pid}"},
		`table: shop.p, keys: "p:{n}"`:                                         {"binlog_row_image", "sweep p:*."},
		`table: shop.t, filter: {name: f, value: "{idd}"}`:                     {`did you mean "id"?`},
		`name: found, table: shop.t, keys: a, lookup: "SELECT :idd"`:           {`did you mean "id"?`},
		`name: found, table: shop.t, keys: "a:{seler}", lookup: SELECT 1`:      {`did you mean "seller"?`},
		`name: found, table: shop.t, keys: "a:{id}", lookup: SELECT 1`:         {"with AS"},
		`name: found, table: shop.c, keys: "a:{seller}", lookup: "SELECT :id"`: {"a delete in shop.p"},
		`name: failed, table: shop.t, keys: "a:{seller}", lookup: SELECT 1`:    {"cannot run: no such table"},
	} {
		_, err := bind(env, "{"+rule+"}")
		expectError(t, err, want...)
	}
	_, err := bind(env, `{table: shop.c, keys: ["c:{pid}", all]}`, `{table: shop.p, keys: "p:{id}"}`,
		`{table: shop.t, keys: ["a:{name|md5}", "b:{u|uuid}"], cache: eu}`, `{name: found, table: shop.c, keys: "a:{seller}", lookup: "SELECT :pid"}`)
	must(t, err)
}

func TestAcceptedRulesOutliveTheSchema(t *testing.T) {
	catalog := catalogOf(t, fullImage, "CREATE TABLE t(id INT, team INT)")
	const rule = `{name: r, table: shop.t, keys: ["t:{id}", "g:{team}"]}`
	first := mustBind(t, catalog, rule)
	if problems := first.Broken(catalog); problems != nil {
		t.Errorf("got %v", problems)
	}
	for statement, reason := range map[string]string{
		"ALTER TABLE t DROP team":          `has no column "team"`,
		"ALTER TABLE t MODIFY team DOUBLE": "no one spelling",
		"DROP TABLE t":                     "no table",
	} {
		later := alter(catalog, statement)
		_, err := bind(Environment{Catalog: later}, rule)
		expectError(t, err, reason)
		again, err := bind(Environment{Catalog: later, Accepted: first.Fingerprints()}, rule)
		must(t, err)
		expectError(t, fmt.Errorf("%v", again.Broken(later)), "[{r ", reason)
		expect(t, mapOne(again, later.Last(shop("t")), nil, nil), "SWEEP t:*; SWEEP g:*")
	}
	expectError(t, fmt.Errorf("%v", mustBind(t, catalog, `{table: "shop.x*", keys: a}`).Broken(catalog)), "no table matches")
}

func TestLookups(t *testing.T) {
	catalog := catalogOf(t, fullImage, "CREATE TABLE t(id INT, role INT)")
	rules, err := bind(
		Environment{Catalog: catalog, LookupColumns: map[string]Description{"r": {Columns: []schema.Column{{Name: "Admin", Kind: schema.Integer}}}}},
		`{name: r, table: shop.t, lookup: "SELECT admin FROM m WHERE role = :role", keys: ["a:{admin}:{id}", "r:{role}"]}`)
	must(t, err)
	selection := rules.Select(catalog.Table(shop("t")))
	changes := []rows.Change{
		changeOf(selection, row{"id": "1", "role": "5"}, row{"id": "1", "role": "6"}),
		changeOf(selection, nil, row{"id": "2", "role": "5"}),
		changeOf(selection, row{"id": "3"}, nil),
	}
	out := rules.NewMapper().Map(changes)
	expect(t, out, "r:5; r:6; SWEEP r:*; SWEEP a:*:3")
	changes[1].After[0].Text[0] = '9'

	resolver := out.Lookups[0].NewResolver()
	if got := resolver.Arguments; len(got) != 2 || string(got[0][0].Text) != "5" || string(got[1][0].Text) != "6" {
		t.Fatalf("got arguments %v", got)
	}
	resolver.Add(0, []rows.Value{{State: rows.Known, Text: []byte("10")}})
	resolver.Add(0, []rows.Value{{State: rows.Null}})
	resolver.Add(1, nil)
	expect(t, resolver.Output(), "a:10:1; a:10:2; SWEEP a:*:1")
	expect(t, out.Lookups[0].Abandon(), "SWEEP a:*:1; SWEEP a:*:2")
}

func TestViews(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable+";"+family)
	table := catalog.Table(shop("t"))
	rules := mustBind(t, catalog,
		`{name: a, table: shop.t, sweep: false, keys: ["t:{id}:{price}", all], where: {flag: 0}, verify: {price: $.p}, filter: {name: f, value: "i{id}"}}`,
		`{name: b, table: shop.t, keys: b, where: {flag: 1}}`, `{name: c, table: shop.p, keys: c}`)
	typed := func(text string) rows.Value { return rows.Value{State: rows.Known, Text: []byte(text)} }

	given, err := TypedRow(table, map[string]rows.Value{"ID": typed("7"), "price": typed("4.9"), "flag": typed("0")})
	must(t, err)
	out, silent := rules.Explain(table, given)
	expect(t, out, "t:7:4.90; all; ADD TO FILTER f i7")
	if got := fmt.Sprint(silent); got != "[{b its where does not list this flag} {c it is for shop.p}]" {
		t.Errorf("got %s", got)
	}
	_, err = TypedRow(table, map[string]rows.Value{"prize": typed("1")})
	expectError(t, err, `did you mean "price"?`)

	rule, selection := rules.All()[0], rules.Select(table)
	expect(t, Output{Invalidations: []Invalidation{rule.Sweep(rule.Tables(catalog))}}, "SWEEP t:*:*; all")
	image := row{"id": "7", "price": "1.00", "flag": "0"}.image(selection)
	op, readable := rule.FirstKey(selection)(image)
	value, state := rule.FilterValue(selection)(nil, image)
	cached, found := rule.Verify[0].Extract([]byte(`{"p": 1.00}`))
	if op.Key != "t:7:1.00" || !readable || string(value) != "i7" || state != rows.Known || string(cached) != "1.00" || !found {
		t.Errorf("got %v, %q and %q", op, value, cached)
	}
}

func TestExampleFile(t *testing.T) {
	text, err := os.ReadFile("../rules.yaml")
	must(t, err)
	parsed, err := Parse("rules.yaml", text)
	must(t, err)
	catalog := catalogOf(t, fullImage, `CREATE TABLE categories(id INT, name TEXT);
		CREATE TABLE products(id INT, sku VARCHAR(20), category_id INT, name TEXT, price DECIMAL(8,2), view_count INT)`)
	rules, err := parsed.Bind(Environment{
		Catalog:       catalog,
		LookupColumns: map[string]Description{"category": {Columns: []schema.Column{{Name: "product_id", Kind: schema.Integer}}}},
	})
	must(t, err)
	expect(t, mapOne(rules, catalog.Table(shop("products")), nil, row{"id": "1", "sku": "A", "category_id": "2"}), "product:1; product:sku:a; category:2:products")
}
