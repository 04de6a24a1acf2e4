package casefile

import (
	"reflect"
	"slices"
	"testing"

	"invalidator/internal/servers"
)

func TestParse(t *testing.T) {
	const text = "# a comment\r\n" + `## first [mysql8, mariadb]
rule {table: shop.t, keys: ["t:{id}"]}
sql SELECT  "a" # b

start
gone a  "b c" "\xff\x00" "" d"e
kept 键
redis SET "=>" 1 => [a b]
## second
refused word
`
	want := []Case{
		{Name: "first", Origin: "f:2", Servers: []string{"mysql8", "mariadb"}, Steps: []Step{
			{Origin: "f:3", Verb: Rule, Text: `{table: shop.t, keys: ["t:{id}"]}`},
			{Origin: "f:4", Verb: SQL, Text: `SELECT  "a" # b`},
			{Origin: "f:6", Verb: Start},
			{Origin: "f:7", Verb: Gone, Words: []string{"a", "b c", "\xff\x00", "", `d"e`}},
			{Origin: "f:8", Verb: Kept, Words: []string{"键"}},
			{Origin: "f:9", Verb: Redis, Words: []string{"SET", "=>", "1"}, Reply: "[a b]"},
		}},
		{Name: "second", Origin: "f:10", Steps: []Step{{Origin: "f:11", Verb: Refused, Words: []string{"word"}}}},
	}
	got, err := Parse("f", text)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("Parse = %+v, %v\nwant %+v", got, err, want)
	}
	if keys := got[0].CheckedKeys(); !slices.Equal(keys, []string{"a", "b c", "\xff\x00", "", `d"e`, "键"}) {
		t.Errorf("CheckedKeys = %q", keys)
	}
	for _, f := range servers.Flavors {
		if first, second := got[0].RunsOn(f), got[1].RunsOn(f); first != (f != servers.MySQL96) || !second {
			t.Errorf("RunsOn(%s) = %v and %v", f, first, second)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"start":                    `f:1: a step before the first "## name"`,
		"## c [postgres]":          `f:1: "postgres" begins none of [mysql80 mysql84 mysql96 mariadb]`,
		"## c\nbegin":              `f:2: unknown step "begin"`,
		"## c\nstart now":          "f:2: start takes no arguments",
		"## c\nsql":                "f:2: sql needs an argument",
		"## c\nredis => 1":         "f:2: redis needs an argument",
		"## c\nredis PING =>":      "f:2: => needs a reply",
		"## c\ncache \"a":          `f:2: "a is not a Go string literal`,
		"## c\ncache \"a\"b":       `f:2: no space after "a"`,
		"## c\nstart\nstart":       "f:3: start while the daemon is running",
		"## c\nstart\nkill\nstop":  "f:4: stop while the daemon is not running",
		"## c\ngone a":             "f:2: gone while the daemon is not running",
		"## c\nstart\nredis SET a": "f:1: the case checks nothing",
	} {
		if _, err := Parse("f", text); err == nil || err.Error() != want {
			t.Errorf("Parse(%q) = %v; want %s", text, err, want)
		}
	}
}
