package schema

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// references reads from the parent's name to the end of a foreign key.
func (r *reader) references(key ForeignKey, child Name) ForeignKey {
	path := r.path()
	if len(path) == 1 {
		path = []string{child.Database, path[0]}
	}
	if key.Parent = r.nameOf(path); r.at("(") {
		key.ParentColumns = r.columnList()
	} else if r.Server.MariaDB {
		key.ParentColumns = key.Columns
	}
	for {
		switch {
		case r.accept("match"):
			r.next()
		case r.accept("on", "delete"):
			key.OnDelete = r.action()
		case r.accept("on", "update"):
			key.OnUpdate = r.action()
		default:
			return key
		}
	}
}

func (r *reader) action() Action {
	switch {
	case r.accept("cascade"):
		return Cascade
	case r.accept("set", "null"):
		return SetNull
	}
	r.acceptAny("set", "no")
	r.next()
	return ""
}

func (t *Table) foreignKeyIndex(name string) int {
	return slices.IndexFunc(t.ForeignKeys, func(key ForeignKey) bool { return strings.EqualFold(key.Name, name) })
}

// generatedKeyPrefix begins the names that the server gives to a table's foreign keys.
func generatedKeyPrefix(table Name) string { return table.Table + "_ibfk_" }

// lastKeyNumber returns the highest number among the generated names of foreign keys.
func (t *Table) lastKeyNumber() int {
	last := 0
	for _, key := range t.ForeignKeys {
		if suffix, ok := strings.CutPrefix(key.Name, generatedKeyPrefix(t.Name)); ok {
			n, _ := strconv.Atoi(suffix)
			last = max(last, n)
		}
	}
	return last
}

// addForeignKeys numbers the keys that have no name from last on.
func (t *Table) addForeignKeys(keys []ForeignKey, last int) {
	for _, key := range keys {
		if key.Name == "" {
			last++
			key.Name = generatedKeyPrefix(t.Name) + strconv.Itoa(last)
		}
		t.ForeignKeys = append(t.ForeignKeys, key)
	}
	slices.SortStableFunc(t.ForeignKeys, func(a, b ForeignKey) int { return cmp.Compare(a.Name, b.Name) })
}
