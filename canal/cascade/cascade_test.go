package cascade

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// watcher wants every column of the tables that it lists.
type watcher []string

func (watcher) WatchesDatabase(string) bool     { return true }
func (w watcher) Watches(name schema.Name) bool { return slices.Contains(w, name.Table) }
func (watcher) Location() *time.Location        { return time.UTC }

func (watcher) Select(table *schema.Table) *rows.Selection {
	selection := &rows.Selection{Table: table}
	for i := range table.Columns {
		selection.Columns = append(selection.Columns, i)
	}
	return selection
}

func catalog(t *testing.T, server string, tables ...string) *schema.Catalog {
	t.Helper()
	c := new(schema.Catalog)
	if err := c.UnmarshalJSON([]byte(`{"version":1,"server":{` + server + `},"databases":{"shop":{"collation":"utf8mb4_general_ci"}}}`)); err != nil {
		t.Fatal(err)
	}
	for _, table := range tables {
		c, _ = c.Apply(schema.Statement{Database: "shop", SQL: []byte("CREATE TABLE " + table)}, watcher{})
	}
	return c
}

func table(c *schema.Catalog, name string) *schema.Table {
	return c.Table(schema.Name{Database: "shop", Table: name})
}

// image reads "1,NULL,?".
func image(text string) (values []rows.Value) {
	for value := range strings.SplitSeq(text, ",") {
		switch value {
		case "?":
			values = append(values, rows.Value{})
		case "NULL":
			values = append(values, rows.Value{State: rows.Null})
		default:
			values = append(values, rows.Value{State: rows.Known, Text: []byte(value)})
		}
	}
	return values
}

func spell(values []rows.Value) string {
	var texts []string
	for _, value := range values {
		texts = append(texts, [...]string{rows.Unknown: "?" + string(value.Text), rows.Null: "NULL", rows.Known: string(value.Text)}[value.State])
	}
	return strings.Join(texts, ",")
}

func TestAppend(t *testing.T) {
	const (
		p       = "p (id INT, n INT)"
		both    = " ON DELETE CASCADE ON UPDATE CASCADE"
		setNull = " ON DELETE SET NULL ON UPDATE SET NULL"
		c       = "c (id INT, pid INT REFERENCES p (id)"
	)
	for name, test := range map[string]struct {
		tables []string
		// changes maps a change of p, "old" or "old>new", to what follows.
		changes map[string]string
	}{
		"cascade": {[]string{p, c + both + ")"}, map[string]string{
			"1,5": "c(?,1)", "1,5>2,5": "c(?,1>?,2)", "1,5>1,6": "", "NULL,5": "", "?,5": "c(?,?)", "?,5>?,6": "c(?,?>?,?)",
		}},
		"set null":    {[]string{p, c + setNull + ")"}, map[string]string{"1,5": "c(?,1>?,NULL)", "1,5>2,5": "c(?,1>?,NULL)"}},
		"delete only": {[]string{p, c + " ON DELETE CASCADE)"}, map[string]string{"1,5>2,5": ""}},
		"through an unwatched table": {
			[]string{p, "x (id INT, pid INT REFERENCES p (id)" + both + ")", "c (xid INT REFERENCES x (id)" + both + ")"},
			map[string]string{"1,5": "c(?)", "1,5>2,5": ""},
		},
		"a key that is handed down": {
			[]string{p, "x (id INT, pid INT REFERENCES p (id)" + both + ")", "c (a INT, b INT, FOREIGN KEY (a, b) REFERENCES x (pid, id)" + both + ")"},
			map[string]string{"1,5": "c(1,?)", "1,5>2,5": "c(1,?>2,?)"},
		},
		"a NULL that is handed down": {
			[]string{p, "x (pid INT REFERENCES p (id)" + setNull + ")", "c (a INT REFERENCES x (pid) ON UPDATE CASCADE)"},
			map[string]string{"1,5": "c(1>?)"},
		},
		"a tree": {[]string{"p (id INT, up INT REFERENCES p (id) ON DELETE CASCADE)"}, map[string]string{"1,NULL": "p(?,1) p(?,?)"}},
		"a cycle": {
			[]string{"p (id INT, cid INT REFERENCES c (id) ON DELETE SET NULL)", c + both + ")"},
			map[string]string{"1,5": "c(?,1) p(?,?>?,NULL)"},
		},
		"text in any case": {
			[]string{"p (id VARCHAR(9))", "c (pid VARCHAR(9) REFERENCES p (id)" + both + ")"},
			map[string]string{"Ann": "c(Ann) c(?Ann)", "Ann>ann": "c(Ann>ann) c(?Ann>?ann)"},
		},
		"exact text": {
			[]string{"p (id CHAR(9) BINARY)", "c (pid CHAR(9) BINARY REFERENCES p (id)" + both + ")"}, map[string]string{"Ann": "c(Ann)"},
		},
		"an uncertain child": {[]string{p, c + both + ", h HOLOGRAM)"}, map[string]string{"1,5": "c(?,?,?)"}},
		"a versioned parent": {[]string{p + " WITH SYSTEM VERSIONING", c + both + ")"}, map[string]string{"1,5>1,5": "c(?,1)"}},
	} {
		tables, w := catalog(t, `"inline_references":true`, test.tables...), watcher{"p", "c"}
		plan := For(tables, table(tables, "p"), w)
		for change, want := range test.changes {
			before, after, isUpdate := strings.Cut(change, ">")
			parent := rows.Change{Selection: plan.Select(w.Select(table(tables, "p"))), Op: rows.Delete, Before: image(before)}
			if isUpdate {
				parent.Op, parent.After = rows.Update, image(after)
			}
			changes := append(make([]rows.Change, 0, 8), parent, rows.Change{Selection: parent.Selection, Op: rows.Insert, After: parent.Before})
			var got []string
			for _, child := range plan.Append(changes[:0], changes) {
				got = append(got, fmt.Sprintf("%s(%s)", child.Selection.Table.Name.Table, strings.TrimSuffix(spell(child.Before)+">"+spell(child.After), ">")))
			}
			if strings.Join(got, " ") != want {
				t.Errorf("%s: %s gives %q, want %q", name, change, got, want)
			}
		}
	}
}

var family = []string{
	"p (n INT, id INT)",
	"q (id INT)",
	"c (id INT, pid INT, FOREIGN KEY (pid) REFERENCES p (id) ON DELETE CASCADE ON UPDATE CASCADE)",
	"gc (cid INT, pid INT, FOREIGN KEY (pid, cid) REFERENCES c (pid, id) ON DELETE SET NULL)",
	"two (pid INT, qid INT, FOREIGN KEY (pid) REFERENCES p (id) ON DELETE CASCADE, FOREIGN KEY (qid) REFERENCES q (id) ON DELETE CASCADE)",
	"kept (qid INT, FOREIGN KEY (qid) REFERENCES q (id) ON UPDATE CASCADE)",
}

func TestForAndSelect(t *testing.T) {
	c, logged := catalog(t, "", family...), catalog(t, `"logs_cascades":true`, family...)
	if For(logged, table(logged, "p"), watcher{"c"}) != nil || For(c, table(c, "q"), watcher{"c", "q"}) != nil {
		t.Error("got a plan where no unlogged cascade reaches a watched table")
	}
	plan := For(c, table(c, "p"), watcher{"c"})
	selection := plan.Select(nil)
	if !slices.Equal(selection.Columns, []int{1}) {
		t.Errorf("an unwatched parent is read for columns %v", selection.Columns)
	}
	update := rows.Change{Selection: selection, Op: rows.Update, Before: image("?"), After: image("?"), Changed: rows.ColumnSet{0b01}}
	if children := plan.Append(nil, []rows.Change{update}); children != nil {
		t.Errorf("an update of another column gives %v", children)
	}
	update.Changed.Add(1)
	children := plan.Append(nil, []rows.Change{update, rows.WholeTable(table(c, "p"))})
	if !slices.Equal(children[0].Changed, rows.ColumnSet{0b10}) || children[1].Op != rows.Widen || children[0].Selection != children[1].Selection {
		t.Errorf("got %+v", children)
	}
}

func TestRoutine(t *testing.T) {
	c := catalog(t, "", family...)
	for name, want := range map[string]string{
		"c": "shop.p [pid] true", "gc": "shop.p [pid] true", "two": "shop.p [] true", "kept": " [] false", "p": " [] false",
	} {
		if via, known, ok := Routine(c, table(c, name)); fmt.Sprint(via, " ", known, ok) != want {
			t.Errorf("%s: got %s %v %v, want %s", name, via, known, ok, want)
		}
	}
}
