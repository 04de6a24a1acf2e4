package mapping

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

type everything struct{}

func (everything) WatchesDatabase(string) bool { return true }
func (everything) Watches(schema.Name) bool    { return true }

var fullImage = schema.Server{FullRowImage: true}

// catalogOf runs statements, separated by semicolons, in the database shop of an empty server.
func catalogOf(t testing.TB, server schema.Server, statements string) *schema.Catalog {
	t.Helper()
	host, err := json.Marshal(server)
	must(t, err)
	catalog := new(schema.Catalog)
	must(t, json.Unmarshal([]byte(`{"version":1,"collation":"utf8mb4_general_ci","server":`+string(host)+`}`), catalog))
	return alter(catalog, "CREATE DATABASE shop;"+statements)
}

func alter(catalog *schema.Catalog, statements string) *schema.Catalog {
	for statement := range strings.SplitSeq(statements, ";") {
		catalog, _ = catalog.Apply(schema.Statement{Database: "shop", SQL: []byte(statement)}, everything{})
	}
	return catalog
}

func shop(table string) schema.Name { return schema.Name{Database: "shop", Table: table} }

func bind(env Environment, rules ...string) (*Rules, error) {
	parsed, err := Parse("rules.yaml", []byte("rules:\n- "+strings.Join(rules, "\n- ")))
	if err != nil {
		return nil, err
	}
	return parsed.Bind(env)
}

func mustBind(t testing.TB, catalog *schema.Catalog, rules ...string) *Rules {
	t.Helper()
	bound, err := bind(Environment{Catalog: catalog}, rules...)
	must(t, err)
	return bound
}

// row holds values by column. One that is left out is unknown.
type row map[string]string

const null = "<null>"

func (r row) image(selection *rows.Selection) []rows.Value {
	if r == nil {
		return nil
	}
	image := make([]rows.Value, len(selection.Columns))
	for name, text := range r {
		if slot := selection.Slot(name); slot >= 0 && text == null {
			image[slot].State = rows.Null
		} else if slot >= 0 {
			image[slot] = rows.Value{State: rows.Known, Text: []byte(text)}
		}
	}
	return image
}

// changeOf makes the change that the images imply. With neither, the whole table has changed.
func changeOf(selection *rows.Selection, before, after row) rows.Change {
	change := rows.Change{Selection: selection, Op: rows.Update, Before: before.image(selection), After: after.image(selection)}
	switch {
	case before == nil && after == nil:
		return rows.WholeTable(selection.Table)
	case before == nil:
		change.Op = rows.Insert
	case after == nil:
		change.Op = rows.Delete
	case selection.Compare:
		change.Changed = rows.NewColumnSet(len(selection.Table.Columns))
		for name := range after {
			if before[name] != after[name] {
				change.Changed.Add(selection.Table.ColumnIndex(name))
			}
		}
	}
	return change
}

func mapOne(rules *Rules, table *schema.Table, before, after row) Output {
	return rules.NewMapper().Map([]rows.Change{changeOf(rules.Select(table), before, after)})
}

// expect compares an output with commands that are separated by semicolons, in any order.
func expect(t *testing.T, out Output, want string) {
	t.Helper()
	var got []string
	for _, inv := range out.Invalidations {
		for command := range inv.Commands() {
			got = append(got, strings.TrimPrefix(command, "UNLINK "))
		}
	}
	for _, owed := range out.Owed {
		got = append(got, "OWED "+owed.Sweep.String())
	}
	slices.Sort(got)
	if sorted := slices.Sorted(strings.SplitSeq(want, "; ")); strings.Join(got, "; ") != strings.Join(sorted, "; ") {
		t.Errorf("got  %s\nwant %s", strings.Join(got, "; "), strings.Join(sorted, "; "))
	}
}

func expectError(t *testing.T, err error, pieces ...string) {
	t.Helper()
	for _, piece := range pieces {
		if err == nil || !strings.Contains(err.Error(), piece) {
			t.Errorf("got error %v, want one with %q", err, piece)
		}
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
