package cascade

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"invalidator/canal/rows"
	"invalidator/canal/schema"
)

// outcome is what happens to the rows at the end of a path.
type outcome uint8

const (
	deleted   outcome = iota
	nulled            // their foreign key becomes NULL
	copied            // their foreign key takes the root's new values
	rewritten         // their foreign key changes in a way that is not followed
)

// path is a chain of foreign keys from a root table. Columns are indexes, and
// -1 is a column that the layout lacks.
type path struct {
	// cause is what happens to the root's row, and trigger holds the root's
	// columns that the first foreign key refers to.
	cause   rows.Op
	trigger []int

	table   *schema.Table
	outcome outcome
	// sets holds the columns of the last foreign key, unless the rows are deleted.
	sets []int
	// equal maps columns to the root's columns whose old values they equal, and
	// known is the part of it in which they are also spelled alike.
	equal, known map[int]int
}

// paths returns every distinct way in which a delete or an update spreads from root.
func paths(c *schema.Catalog, root *schema.Table) []path {
	var found []path
	seen := map[string]bool{}
	add := func(from path, ref schema.Reference) {
		next, ok := from.through(ref)
		if id := fmt.Sprintf("%v %v %p %v %v %v %v", next.cause, next.trigger, next.table, next.outcome, next.sets, next.equal, next.known); ok && !seen[id] {
			seen[id] = true
			found = append(found, next)
		}
	}
	for _, ref := range c.References(root.Name) {
		start := path{cause: rows.Delete, trigger: indexes(root, ref.Key.ParentColumns), table: root, known: map[int]int{}}
		for _, column := range start.trigger {
			start.known[column] = column
		}
		start.equal = start.known
		add(start, ref)
		start.cause, start.outcome, start.sets = rows.Update, copied, start.trigger
		add(start, ref)
	}
	for i := 0; i < len(found); i++ {
		for _, ref := range c.References(found[i].table.Name) {
			add(found[i], ref)
		}
	}
	return found
}

// through extends a path by a foreign key, if that changes the child's rows.
func (p path) through(ref schema.Reference) (next path, ok bool) {
	referenced, own := indexes(p.table, ref.Key.ParentColumns), indexes(ref.Child, ref.Key.Columns)
	action := ref.Key.OnDelete
	if p.outcome != deleted {
		if action = ref.Key.OnUpdate; !slices.ContainsFunc(referenced, p.maySet) {
			return path{}, false
		}
	}
	next = path{cause: p.cause, trigger: p.trigger, table: ref.Child, sets: own, equal: map[int]int{}, known: map[int]int{}}
	switch {
	case action == "":
		return path{}, false
	case action == schema.SetNull:
		next.outcome = nulled
	case p.outcome == deleted:
		next.sets = nil
	case p.outcome == copied:
		next.outcome = copied
	default:
		next.outcome = rewritten
	}
	for i := range min(len(own), len(referenced)) {
		from, to := referenced[i], own[i]
		source, equal := p.equal[from]
		if !equal || from < 0 || to < 0 || !sameValues(p.table.Columns[from], ref.Child.Columns[to]) {
			continue
		}
		next.equal[to] = source
		if _, known := p.known[from]; known && sameSpelling(p.table.Columns[from], ref.Child.Columns[to]) {
			next.known[to] = source
		}
	}
	return next, true
}

func (p path) maySet(column int) bool {
	return column < 0 || slices.Contains(p.sets, -1) || slices.Contains(p.sets, column) || p.table.Columns[column].Generated != ""
}

// indexes finds columns in a layout that can be trusted.
func indexes(t *schema.Table, names []string) []int {
	if t.Uncertain || len(names) == 0 {
		return []int{-1}
	}
	columns := make([]int, len(names))
	for i, name := range names {
		columns[i] = t.ColumnIndex(name)
	}
	return columns
}

// sameValues reports whether two columns give one meaning to the bytes that a foreign key compares.
func sameValues(parent, child schema.Column) bool {
	return parent.Kind == child.Kind && parent.Scale == child.Scale && slices.Equal(parent.Labels, child.Labels)
}

// sameSpelling reports whether values that a foreign key takes for equal read
// the same. Under most collations "Ann" refers to "ANN" and to "Ann ".
func sameSpelling(parent, child schema.Column) bool {
	exact := strings.HasSuffix(parent.Collation, "_nopad_bin") || strings.HasSuffix(parent.Collation, "_0900_bin")
	unpadded := parent.Type == "char" && child.Type == "char"
	return parent.Kind != schema.Text || unpadded && strings.HasSuffix(parent.Collation, "_bin") || exact && parent.Type == child.Type
}

// Routine reports whether deleting rows of some table changes this one through
// a cascade or SET NULL that the server does not log. known names the columns
// whose values follow on every such path, and via is the table whose deletes leave the fewest.
func Routine(c *schema.Catalog, table *schema.Table) (via string, known []string, ok bool) {
	if c.Server().LogsCascades {
		return "", nil, false
	}
	var common map[int]int
	fewest := len(table.Columns) + 1
	for _, root := range ancestors(c, table) {
		for _, p := range paths(c, root) {
			if p.cause != rows.Delete || p.table.Name != table.Name {
				continue
			}
			if !ok {
				common, ok = maps.Clone(p.equal), true
			}
			maps.DeleteFunc(common, func(column, _ int) bool { _, both := p.equal[column]; return !both })
			if len(p.equal) < fewest {
				via, fewest = root.Name.String(), len(p.equal)
			}
		}
	}
	for _, column := range slices.Sorted(maps.Keys(common)) {
		known = append(known, c.Table(table.Name).Columns[column].Name)
	}
	return via, known, ok
}

// ancestors returns the tables from which foreign keys with actions lead to table, nearest first.
func ancestors(c *schema.Catalog, table *schema.Table) []*schema.Table {
	var found []*schema.Table
	for queue := []*schema.Table{table}; len(queue) > 0; queue = queue[1:] {
		for _, key := range queue[0].ForeignKeys {
			if parent := c.Table(key.Parent); parent != nil && key.ChangesRows() && !slices.Contains(found, parent) {
				found, queue = append(found, parent), append(queue, parent)
			}
		}
	}
	return found
}
