package mapping

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"invalidator/canal/rows"
)

// checkSweepCovers renders a row, and matches the key against the sweeps in
// which one column, or every one, is unknown.
func checkSweepCovers(t *testing.T, s *scope, parsed template, values row) {
	t.Helper()
	p := s.program(parsed)
	key, state := p.render(nil, values.image(s.selection), new(scratch))
	if state != rows.Known {
		return
	}
	partial := []row{nil}
	for name := range values {
		partial = append(partial, maps.Clone(values))
		delete(partial[len(partial)-1], name)
	}
	for _, known := range partial {
		if pattern, _ := p.pattern(known.image(s.selection), new(scratch)); !pattern.Match(string(key)) {
			stored, _ := pattern.MarshalJSON()
			t.Fatalf("%s does not match %q, from %s", stored, key, parsed.meaning())
		}
	}
}

func TestSweepsMatchEveryKeyOfTheirTemplate(t *testing.T) {
	samples := map[string][]string{
		"id": {"0", "-1", "2147483647", "-100"}, "team": {"0", "10", "4294967295"}, "name": {"", "A:b*", "ß\xff", "-07", "2025-01-02x", `{"a":"Z"}`},
		"state": {"new", "Live", ""}, "tags": {"", "a", "a,b,c"}, "price": {"0.00", "-0.50", "123456.78"}, "big": {"0", "-999999999999999999999999999999"},
		"u": {"\x00\xffabcdefghijklm\x00"}, "at": {"0000-00-00 00:00:00.000", "2025-12-31 23:59:59.999"}, "day": {"2025-01-02"},
		"took": {"-838:59:59", "00:00:01"}, "j": {`{"a": 1.5}`, `{"a": "2025-01-02"}`, "[]"}, "f": {"-1.5e-7", "3"},
	}
	filters := []string{
		"lower", "upper", "hex", "uuid", "uuid('swap')", "md5", "sha1", "sha256", "date", "mod(7)", "div(10)", "json('$.a')", "default('Né-1')",
		"replace('-','')", "replace('-','É')", "replace('0','00')", "replace('a,','_')", "replace(' ','T')", "replace('É','é')", "replace('e','')",
	}
	literals, columns := []string{"", ":", "1", "a-"}, slices.Sorted(maps.Keys(samples))
	s := (&Rule{}).scope(everyColumn(catalogOf(t, fullImage, wideTable).Table(shop("t"))))
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	for range 4000 {
		text, values := "", row{}
		for range 1 + random.IntN(2) {
			column := pick(columns)
			values[column], text = pick(append(samples[column], null)), text+pick(literals)+"{"+column
			for range random.IntN(4) {
				text += "|" + pick(filters)
			}
			text += "}"
		}
		parsed, err := parseTemplate(text+pick(literals), false)
		must(t, err)
		checkSweepCovers(t, s, parsed, values)
	}
}

func TestSweepsSpareOtherKeys(t *testing.T) {
	catalog := catalogOf(t, fullImage, wideTable)
	for placeholder, others := range map[string][]string{
		"id":                       {"lock:17", "17:draft", "", "1.5", "017", "1735689600000"},
		"price":                    {"17", "1.5", "1.500"},
		"team|div(10)":             {"-1"},
		"id|default('none')":       {"some"},
		"state|upper":              {"Live", "OLD"},
		"tags":                     {"d", "a,"},
		"u|hex":                    {"ab"},
		"u|uuid|replace('-','')":   {"ab"},
		"name|md5":                 {"lock", "D41D8CD98F00B204E9800998ECF8427E"},
		"at|date":                  {"2025-01-02 03:04:05", "today"},
		"at|date|replace('-','/')": {"2025-01-02", "lock"},
	} {
		rules := mustBind(t, catalog, `{table: shop.t, keys: ["k:{`+placeholder+`}"]}`)
		pattern := mapOne(rules, catalog.Table(shop("t")), nil, nil).Invalidations[0].Sweeps[0].Key
		for _, other := range others {
			if pattern.Match("k:" + other) {
				t.Errorf("{%s} sweeps %q", placeholder, other)
			}
		}
	}
}

func TestAForeignKeysTextIsSweptInItsOtherSpellingsOnly(t *testing.T) {
	catalog := catalogOf(t, fullImage, `CREATE TABLE p(code VARCHAR(9));
		CREATE TABLE c(code VARCHAR(9), FOREIGN KEY (code) REFERENCES p(code) ON DELETE CASCADE)`)
	mapAlike := func(rule string) Output {
		rules := mustBind(t, catalog, "{table: shop.c, "+rule+"}")
		before := []rows.Value{{Alike: true, Text: []byte("Maße")}}
		return rules.NewMapper().Map([]rows.Change{{Selection: rules.Select(catalog.Table(shop("c"))), Op: rows.Delete, Before: before}})
	}
	pattern := mapAlike(`keys: "c:{code}:n", sweep: true`).Invalidations[0].Sweeps[0].Key
	for code, want := range map[string]bool{"Maße": true, "MASSE  ": true, "mäße": true, "Maß": false, "Maßen": false, "": false} {
		if pattern.Match("c:"+code+":n") != want {
			t.Errorf("a match of %q is not %t", code, want)
		}
	}
	expect(t, mapAlike(`keys: "c:{code|lower|hex}"`), "SWEEP c:6d61c39f65")
	expect(t, mapAlike(`keys: "c:{code|md5}"`), "OWED SWEEP c:*")
}

// Without a result, a filter would be taken to change only letter case, and sweeps would miss its keys.
func TestEachFilterDeclaresItsResult(t *testing.T) {
	followed := []string{"default", "lower", "replace", "upper"}
	for name, f := range filterTypes {
		if f.result.kind == "" && !slices.Contains(followed, name) {
			t.Errorf("the filter %s has no result", name)
		}
	}
}
