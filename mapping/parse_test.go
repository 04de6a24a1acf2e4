package mapping

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseRefuses(t *testing.T) {
	rule := func(fields string) string { return "rules:\n- table: shop.t\n  " + fields }
	key := func(key string) string { return rule("keys:\n  - " + key) }
	lookup := func(sql string) string { return rule("keys: [a]\n  lookup: " + sql) }
	for text, want := range map[string]string{
		"":                                     "rules.yaml:1: the file has no rules",
		"rules:":                               "no rules",
		"- table: shop.t":                      "says rules:",
		"rule: []":                             `did you mean "rules"?`,
		"rules: []\n---\nrules: []":            "second YAML document",
		"rules: []\ntimezone: Mars":            `rules.yaml:2: there is no timezone "Mars"`,
		"rules:\n\t- table: shop.t":            "rules.yaml:2: not valid YAML",
		"rules: &a [*a]":                       "deeper than",
		"rules: [{keys: [a]}]":                 "no table",
		"rules: [{table: t, keys: [a]}]":       "database.table",
		"rules: [{table: 'a.b_{', keys: a}]":   "braces must hold",
		"rules: [{table: '{x}.{X}', keys: a}]": "twice",
		"rules: [{name: a, table: a.b, keys: a},\n {name: a, table: a.c, keys: a}]": `rules.yaml:2: the rule on line 1 is named "a" too`,
		rule("kyes: [a]"):                          `rules.yaml:3: a rule has no field "kyes"; did you mean "keys"?`,
		rule("keys: a\n  where: {a: }"):            "or write null",
		rule("keys:\u00a0[a]\n  sweep: true"):      "no-break",
		rule("keys: []"):                           "no keys",
		rule("keys: a\n  keys: b"):                 `rules.yaml:4: a rule has "keys" twice`,
		rule("keys: a\n  sweep: maybe"):            "true or false",
		rule("keys: a\n  ignore: a\n  columns: b"): "not both",
		rule("keys: a\n  where: {a: []}"):          "no value",
		rule("keys: a\n  where: {a: {gt: 1}}"):     "no operators",
		rule("keys: a\n  verify: {a: $.}"):         "JSON path",
		rule("keys: [u:{id}]"):                     "put quotes",
		rule("filter: {name: f, value: id}"):       "with a placeholder",
		rule("filter: {name: f, error_rate: NaN}"): "error_rate must be",
		key("{id}"):                                  "rules.yaml:4: YAML does not read this key as text",
		key("{key: h, field: {id}}"):                 "put quotes",
		key("{key: h, field: }"):                     "field is empty",
		key("{key: h, feild: a}"):                    `did you mean "field"?`,
		key("{publish: c}"):                          "no key form",
		key("{incr: a, tag: b}"):                     "no key form",
		key("{pattern: '**'}"):                       "neither text nor a placeholder",
		key("''"):                                    "neither text nor a placeholder",
		key("{tag: t, member_prefix: '{id}'}"):       "cannot hold the column",
		key("u:{id"):                                 "never closed",
		key("u:id}"):                                 "closes nothing",
		key("u:{}"):                                  "names no column",
		key("u:{id|lowre}"):                          `no filter "lowre"; did you mean "lower"?`,
		key("u:{id|mod(0)}"):                         "is written mod(n)",
		key("u:{id|default}"):                        "is written default",
		key("u:{id|json('a')}"):                      "is written json",
		key("u:{id|replace('a}"):                     "never closed",
		key(strings.Repeat("k", maxTemplate+1)):      "longer than",
		lookup("DELETE FROM t"):                      "rules.yaml:4: a lookup must be one SELECT",
		lookup("SELECT 1; SELECT 2"):                 "one SELECT",
		lookup("WITH a AS (SELECT 1) DELETE FROM t"): "take out its DELETE",
		lookup("SELECT 1 INTO @a"):                   "take out its INTO",
		lookup("SELECT a FROM t FOR UPDATE"):         "neither writes nor locks",
		lookup("SELECT 1 /*! INTO @a */"):            "/*!",
		lookup("SELECT a FROM t WHERE b = ?"):        ":name",
		lookup("SELECT 'a"):                          "never closed",
	} {
		_, err := Parse("rules.yaml", []byte(text))
		expectError(t, err, want)
	}
}

func TestParseLimits(t *testing.T) {
	_, err := Parse("rules.yaml", make([]byte, MaxFileSize+1))
	expectError(t, err, "larger than 8 MiB")

	text := "x-0: &a0 [k, k]\n"
	for i := range 30 {
		text += fmt.Sprintf("x-%d: &a%d [*a%d, *a%d]\n", i+1, i+1, i, i)
	}
	_, err = Parse("rules.yaml", []byte(text+"rules: [{table: a.b, keys: *a30}]"))
	expectError(t, err, "aliases")
}

func TestSpellingsOfOneRule(t *testing.T) {
	const plain = "rules:\n- table: shop.t\n  keys: [\"t:{id|mod(4)}\", all]\n  ignore: [a, b]\n  sweep: true\n"
	fingerprints := func(text string) []string {
		rules, err := Parse("rules.yaml", []byte(text))
		must(t, err)
		return rules.Fingerprints()
	}
	want := fingerprints(plain)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"---\n" + plain + "-\n---\n# nothing\n",
		`{"rules": [{"name": "n", "table": "shop.t", "keys": ["all", "t:{ ID | MOD( 4 ) }"], "ignore": ["B", "a"], "sweep": "true"}]}`,
		"Rules:\n- Table: '`shop`.`t`'\n  KEYS:\n  - t:{id|mod(4)}\n  - |\n    all\n  ignore: [a, b]\n  sweep: Yes\n  where:\n  lookup: ''\n",
		"base: &base {sweep: true, ignore: [c]}\nshared: &keys [all]\nrules:\n- <<: *base\n  table: shop.t\n  ignore: [a, b]\n  keys: [*keys, 't:{id|mod(4)}']",
	} {
		if !slices.Equal(fingerprints(text), want) {
			t.Errorf("another meaning was read in %q", text)
		}
	}
	for _, edit := range [][2]string{{"shop.t", "shop.T"}, {"mod(4)", "mod(5)"}, {"all", "All"}, {"ignore", "columns"}, {"true", "false"}} {
		if slices.Equal(fingerprints(strings.Replace(plain, edit[0], edit[1], 1)), want) {
			t.Errorf("%q has the fingerprint of %q", edit[1], edit[0])
		}
	}
}

func TestNamesAndZone(t *testing.T) {
	for zone, want := range map[string]int{"utc": 0, "Asia/Tokyo": 9 * 3600, "'-03:30'": -12600} {
		rules, err := Parse("rules.yaml", []byte("timezone: "+zone+"\nrules: [{table: a.b, keys: k}, {table: a.b, keys: k}, {name: a.b, table: a.c, keys: k}]"))
		must(t, err)
		if _, offset := time.Unix(1e9, 0).In(rules.Location()).Zone(); offset != want {
			t.Errorf("%s has offset %d", zone, offset)
		}
		if got := rules.Names(); !slices.Equal(got, []string{"a.b#2", "a.b#3", "a.b"}) {
			t.Errorf("got names %q", got)
		}
	}
}

func TestQueryIsCutAtParameters(t *testing.T) {
	q, err := parseQuery("-- who's in\n(SELECT ':a;', `:b`, t.lock /* :c */\n FROM t WHERE x = :id AND y=:`größe x`) ; # :d", 1)
	must(t, err)
	if got, want := fmt.Sprintf("%q %q", q.Fragments, q.Parameters), "[\" (SELECT ':a;', `:b`, t.lock FROM t WHERE x = \" \" AND y=\" \")\"] [\"id\" \"größe x\"]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// FuzzTemplate also renders what parses, and holds the key against its own sweep.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"u:{{{id}}}", `a\**{name|replace('a','''')|upper}`, "{ `at` |date|default(x)}", `{j|json('$."a"[0]')|div(3)}`} {
		f.Add(seed, "Aa")
	}
	table := catalogOf(f, fullImage, wideTable).Table(shop("t"))
	s := (&Rule{}).scope(everyColumn(table))
	f.Fuzz(func(t *testing.T, text, value string) {
		parsed, err := parseTemplate(text, true)
		if err != nil {
			return
		}
		checkSweepCovers(t, s, parsed, row{"id": "-12", "name": value, "at": "2025-01-02 03:04:05.678", "j": value, "state": null})
	})
}

func FuzzParse(f *testing.F) {
	example, err := os.ReadFile("../rules.yaml")
	must(f, err)
	f.Add(example)
	f.Add([]byte(`rules: [&r {table: "shop.{x}", keys: [{key: a, field: "{id}"}], where: {at: 2025-01-01, took: "1:00", price: 1}}, {<<: *r, filter: {name: f, value: "{x}"}}]`))
	catalog := catalogOf(f, fullImage, wideTable)
	f.Fuzz(func(t *testing.T, text []byte) {
		rules, err := Parse("rules.yaml", text)
		if err == nil {
			mapOne(rules, catalog.Table(shop("t")), nil, nil)
			_, err = rules.Bind(Environment{Catalog: catalog})
		}
		if err != nil && !strings.HasPrefix(err.Error(), "rules.yaml:") {
			t.Errorf("the error has no place: %v", err)
		}
	})
}
