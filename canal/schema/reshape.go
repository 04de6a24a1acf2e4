package schema

import (
	"cmp"
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// finishAlter carries out an alteration.
func (e *edit) finishAlter(a *alteration) {
	if e.failed {
		e.doubt(a.name)
		return
	}
	before := e.tables[a.name]
	if before == nil || before.Uncertain || e.isShadowed(a.name) {
		e.doubt(a.name)
	} else if after, origins := e.reshape(before, a); after == nil {
		e.doubt(a.name)
	} else {
		if a.rewrites || rewritesRows(before, after, origins, e.hasMode(modeStrict)) {
			e.widen(a.name)
		}
		if len(a.columns)+len(a.droppedColumns) > 0 || a.convertTo != nil {
			e.altered[a.name] = true
		}
		if !reflect.DeepEqual(before, after) {
			e.store(after)
			e.renameKeyColumns(a)
		}
	}
	if a.newName != (Name{}) && a.newName != a.name {
		e.rename(a.name, a.newName)
	}
}

// placed is a column of the new layout.
type placed struct {
	Column
	// origin is the column's index in the old layout, or -1.
	origin int
}

// reshape returns the new layout and where each column comes from. It returns
// nil if it cannot tell, as when the alteration does not fit the layout.
func (s *settings) reshape(before *Table, a *alteration) (after *Table, origins []int) {
	after = before.clone()
	after.Engine, after.Versioned = cmp.Or(a.engine, before.Engine), before.Versioned && !a.unversioned
	inherited := s.Databases[before.Name.Database].Collation
	if a.convertTo != nil {
		after.Collation = s.resolve(*a.convertTo, inherited)
	}
	converted := after.Collation
	if a.options.charset != "default" {
		inherited = after.Collation
	}
	after.Collation = s.resolve(a.options, inherited)

	a.dropNeedless(before)
	columns := s.placeColumns(before, a, after.Collation)
	after.Columns = nil
	for _, c := range columns {
		if c.Name != "" && after.ColumnIndex(c.Name) >= 0 {
			return nil, nil
		}
		if a.convertTo != nil && !c.convert(s.Host, converted, a.declares(c.Name)) {
			return nil, nil
		}
		after.Columns, origins = append(after.Columns, c.Column), append(origins, c.origin)
	}
	if len(columns) == 0 {
		return nil, nil
	}
	after.ForeignKeys = nil
	for _, key := range before.ForeignKeys {
		if !containsFold(a.droppedKeys, key.Name) {
			key.Columns = a.renamed(key.Columns)
			after.ForeignKeys = append(after.ForeignKeys, key)
		}
	}
	after.addConstraints(a.elements, before.lastKeyNumber())
	return after, origins
}

// dropNeedless removes the clauses that IF EXISTS and IF NOT EXISTS turn off.
func (a *alteration) dropNeedless(before *Table) {
	var added []string
	needless := func(c columnChange) bool {
		if c.old != "" {
			return c.optional && before.ColumnIndex(c.old) < 0
		}
		exists := before.ColumnIndex(c.Name) >= 0 || containsFold(added, c.Name)
		added = append(added, c.Name)
		return c.optional && exists
	}
	a.columns, a.droppedColumns = slices.DeleteFunc(a.columns, needless), slices.DeleteFunc(a.droppedColumns, needless)
}

// placeColumns works as the server does: first it drops and replaces old
// columns, all at once, and then it adds and moves columns clause by clause.
func (s *settings) placeColumns(before *Table, a *alteration, collation string) []placed {
	columns := make([]placed, len(before.Columns))
	for i, c := range before.Columns {
		c.Primary = c.Primary && !a.dropsPrimary
		if visible, set := a.visibility[strings.ToLower(c.Name)]; set {
			c.Invisible = !visible
		}
		columns[i] = placed{c, i}
	}
	for _, change := range slices.Concat(a.columns, a.droppedColumns) {
		i := before.ColumnIndex(change.old)
		switch {
		case change.old == "":
		case i < 0:
			return nil
		case change.Name == "":
			columns[i].origin = -1
		case change.renameOnly:
			columns[i].Name = change.Name
		default:
			change.Primary = change.Primary || columns[i].Primary
			columns[i].Column = s.column(change.definition, collation)
		}
	}
	columns = slices.DeleteFunc(columns, func(c placed) bool { return c.origin < 0 })

	for _, change := range a.columns {
		var moved placed
		if change.old == "" {
			moved = placed{s.column(change.definition, collation), -1}
		} else if change.first || change.after != "" {
			origin := before.ColumnIndex(change.old)
			i := slices.IndexFunc(columns, func(c placed) bool { return c.origin == origin })
			if i < 0 {
				return nil
			}
			moved = columns[i]
			columns = slices.Delete(columns, i, i+1)
		} else {
			continue
		}
		at := len(columns)
		if change.first {
			at = 0
		} else if change.after != "" {
			if at = 1 + slices.IndexFunc(columns, func(c placed) bool { return strings.EqualFold(c.Name, change.after) }); at == 0 {
				return nil
			}
		}
		columns = slices.Insert(columns, at, moved)
	}
	// MySQL keeps its generated key in front, even of a column that is put FIRST.
	if i := slices.IndexFunc(columns, func(c placed) bool { return c.origin == 0 }); i > 0 && !s.Host.MariaDB &&
		reflect.DeepEqual(before.Columns[0], generatedPrimaryKey) {
		key := columns[i]
		columns = slices.Insert(slices.Delete(columns, i, i+1), 0, key)
	}
	return columns
}

// declares reports whether the statement gives the column's type.
func (a *alteration) declares(column string) bool {
	return slices.ContainsFunc(a.columns, func(c columnChange) bool { return c.Name == column && !c.renameOnly })
}

// renamed returns the names that columns have after the alteration.
func (a *alteration) renamed(columns []string) []string {
	names := slices.Clone(columns)
	for i, name := range columns {
		for _, change := range a.columns {
			if change.old != "" && strings.EqualFold(change.old, name) {
				names[i] = change.Name
			}
		}
	}
	return names
}

// renameKeyColumns has the foreign keys that point at the table follow its columns.
func (e *edit) renameKeyColumns(a *alteration) {
	e.editReferences(a.name, func(key *ForeignKey) { key.ParentColumns = a.renamed(key.ParentColumns) })
}

// editReferences changes the foreign keys that point at parent.
func (e *edit) editReferences(parent Name, change func(*ForeignKey)) {
	for _, t := range e.tables {
		if !slices.ContainsFunc(t.ForeignKeys, func(key ForeignKey) bool { return key.Parent == parent }) {
			continue
		}
		child := t.clone()
		for i := range child.ForeignKeys {
			if child.ForeignKeys[i].Parent == parent {
				change(&child.ForeignKeys[i])
			}
		}
		if !reflect.DeepEqual(t, child) {
			e.own()
			e.tables[child.Name], e.altered[child.Name] = child, true
		}
	}
}

// convert follows CONVERT TO CHARACTER SET, and reports whether the outcome is
// sure. A TEXT grows to hold as many characters as before, unless the same
// statement declares its size.
func (c *Column) convert(server Server, collation string, declared bool) bool {
	if !c.hasCharset() || c.Charset == "binary" {
		// MySQL can make a TINYBLOB of any BLOB that the statement declares.
		return server.MariaDB || !declared || c.blobSize() == 0
	}
	from, to := c.Charset, charsetOf(collation)
	characters := c.blobSize() / maxBytes(from)
	c.setCollation(collation)
	if bytes := characters * maxBytes(to); bytes > c.blobSize() && !declared {
		c.fitBlob(bytes)
	} else if c.maxSize() > blobBytes[1] {
		c.fitBlob(c.maxSize())
	}
	// Servers keep the bytes of labels, which then spell something else.
	sameBytes := from == to || from == "utf8mb3" && to == "utf8mb4"
	return sameBytes || !c.LossyLabels && !strings.ContainsFunc(strings.Join(c.Labels, ""), func(r rune) bool { return r > unicode.MaxASCII })
}
