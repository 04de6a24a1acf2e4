package schema

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/internal/mysqlconn"
)

// generatedPrimaryKey is what MySQL can put first in a table that has no primary key, and then hide.
var generatedPrimaryKey = Column{Name: "my_row_id", Kind: Integer, Type: "bigint", Unsigned: true, Primary: true, AutoIncrement: true, Invisible: true}

// description gathers the layouts of one table, or of a database if filter names no table.
type description struct {
	*loader
	filter Name
	found  map[Name]*Table
}

func (l *loader) describe(ctx context.Context, filter Name) (map[Name]*Table, error) {
	d := description{l, filter, map[Name]*Table{}}
	for _, step := range []func(context.Context) error{d.readTables, d.readColumns, d.readKeys, d.readLabels} {
		if err := step(ctx); err != nil {
			return nil, fmt.Errorf("read the layouts of %s: %w", strings.TrimSuffix(filter.String(), "."), err)
		}
	}
	for name, t := range d.found {
		if len(t.Columns) == 0 {
			delete(d.found, name)
		} else if !l.Host.MariaDB && t.Columns[0].Name == "" && !slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Primary }) {
			t.Columns[0] = generatedPrimaryKey
		}
	}
	return d.found, nil
}

// each visits the filter's rows of one information_schema table. MariaDB opens
// every table on the server unless it is given one database by equality.
func (d description) each(ctx context.Context, columns, from, databaseColumn string, visit func(Name, []string)) error {
	query := "SELECT TABLE_NAME, " + columns + " FROM information_schema." + from + " WHERE " + databaseColumn + " = ?"
	args := []any{d.filter.Database}
	if d.filter.Table != "" {
		query, args = query+" AND TABLE_NAME = ?", append(args, d.filter.Table)
	}
	return mysqlconn.EachRow(ctx, d.db, func(row []string) { visit(Name{d.filter.Database, d.Host.Fold(row[0])}, row[1:]) }, query, args...)
}

func (d description) readTables(ctx context.Context) error {
	return d.each(ctx, "TABLE_TYPE, ENGINE, TABLE_COLLATION", "TABLES", "TABLE_SCHEMA", func(name Name, row []string) {
		if versioned := row[0] == "SYSTEM VERSIONED"; versioned || row[0] == "BASE TABLE" {
			d.found[name] = &Table{Name: name, Engine: strings.ToLower(row[1]), Collation: row[2], Versioned: versioned}
		}
	})
}

func (d description) readColumns(ctx context.Context) error {
	const columns = "ORDINAL_POSITION, COLUMN_NAME, COLUMN_TYPE, IS_NULLABLE, CHARACTER_SET_NAME, COLLATION_NAME, EXTRA, GENERATION_EXPRESSION"
	return d.each(ctx, columns, "COLUMNS", "TABLE_SCHEMA", func(name Name, row []string) {
		t := d.found[name]
		position, _ := strconv.Atoi(row[0])
		if t == nil || position < 1 {
			return
		}
		r := newReader(row[2], "", dialect{Server: d.Host})
		c := r.dataType()
		if r.failed {
			c = Column{} // a type of unknown spelling
		}
		c.Name, c.Nullable, c.AutoIncrement = row[1], row[3] == "YES", strings.Contains(row[6], "auto_increment")
		c.Invisible = strings.Contains(row[6], "INVISIBLE")
		if c.hasCharset() {
			c.Charset, c.Collation = row[4], row[5]
		}
		if expression := row[7]; expression != "" {
			if !d.Host.MariaDB {
				expression = strings.NewReplacer(`\'`, `'`, `\\`, `\`).Replace(expression)
			}
			c.Generated = newReader("("+expression+")", "", r.dialect).expression()
		}
		t.Columns = append(t.Columns, make([]Column, max(0, position-len(t.Columns)))...)
		t.Columns[position-1] = c
	})
}

func (d description) readKeys(ctx context.Context) error {
	const columns = "CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, REFERENCED_COLUMN_NAME, ORDINAL_POSITION"
	err := d.each(ctx, columns, "KEY_COLUMN_USAGE", "TABLE_SCHEMA", func(name Name, row []string) {
		t := d.found[name]
		position, _ := strconv.Atoi(row[5])
		switch {
		case t == nil || position < 1:
		case row[3] != "":
			if t.foreignKeyIndex(row[0]) < 0 {
				// Until the actions are read, or if they cannot be, assume the most.
				parent := d.Host.FoldName(Name{row[2], row[3]})
				t.addForeignKeys([]ForeignKey{{Name: row[0], Parent: parent, OnDelete: Cascade, OnUpdate: Cascade}}, 0)
			}
			key := &t.ForeignKeys[t.foreignKeyIndex(row[0])]
			missing := make([]string, max(0, position-len(key.Columns)))
			key.Columns, key.ParentColumns = append(key.Columns, missing...), append(key.ParentColumns, missing...)
			key.Columns[position-1], key.ParentColumns[position-1] = row[1], row[4]
		case row[0] == "PRIMARY" && t.ColumnIndex(row[1]) >= 0:
			t.Columns[t.ColumnIndex(row[1])].Primary = true
		}
	})
	if err != nil {
		return err
	}
	return d.readActions(ctx)
}

func (d description) readActions(ctx context.Context) error {
	listed := map[Name]bool{}
	err := d.each(ctx, "CONSTRAINT_NAME, DELETE_RULE, UPDATE_RULE", "REFERENTIAL_CONSTRAINTS", "CONSTRAINT_SCHEMA", func(name Name, row []string) {
		if t := d.found[name]; t != nil {
			r := newReader(row[1]+" "+row[2], "", dialect{})
			t.setActions(ForeignKey{Name: row[0], OnDelete: r.action(), OnUpdate: r.action()})
			listed[name] = true
		}
	})
	if err != nil {
		return err
	}
	for name, t := range d.found {
		if len(t.ForeignKeys) == 0 || listed[name] {
			continue
		}
		// MariaDB lists the actions only to accounts that may change the table.
		err := mysqlconn.EachRow(ctx, d.db, func(row []string) { d.readCreateActions(t, row[1]) }, "SHOW CREATE TABLE "+name.Quoted())
		if code := mysqlconn.Code(err); err != nil && code != mysql.ER_TABLEACCESS_DENIED_ERROR && code != mysql.ER_NO_SUCH_TABLE {
			return err
		}
	}
	return nil
}

func (d description) readCreateActions(t *Table, create string) {
	// The server puts text in single quotes, so double quotes hold a name.
	for r := newReader(create, t.Name.Database, dialect{d.Host, modeANSIQuotes}); !r.done(); r.next() {
		if r.accept("constraint") {
			if name := r.take(); r.accept("foreign", "key") {
				r.skipTo("references")
				r.next()
				t.setActions(r.references(ForeignKey{Name: name}, t.Name))
			}
		}
	}
}

func (t *Table) setActions(from ForeignKey) {
	if i := t.foreignKeyIndex(from.Name); i >= 0 {
		t.ForeignKeys[i].OnDelete, t.ForeignKeys[i].OnUpdate = from.OnDelete, from.OnUpdate
	}
}
