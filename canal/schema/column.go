package schema

import (
	"cmp"
	"slices"
	"strings"

	"invalidator/canal/charset"
)

// encoding is a charset and a collation as a statement gives them: either may be missing.
type encoding struct{ charset, collation string }

// definition is a column as CREATE or ALTER TABLE declares it.
type definition struct {
	Column
	// binary asks for the charset's binary collation.
	binary    bool
	versioned bool
	key       *ForeignKey

	first bool
	after string
}

// encodingOption reads CHARACTER SET or COLLATE into e.
func (r *reader) encodingOption(e *encoding) bool {
	switch {
	case r.accept("charset"), r.accept("character", "set"), r.accept("char", "set"):
		if e.charset = r.option(); e.charset == "utf8" {
			e.charset = "utf8mb3"
		}
	case r.accept("collate"):
		e.collation = strings.Replace(r.option(), "utf8_", "utf8mb3_", 1)
	default:
		return false
	}
	return true
}

func charsetOf(collation string) string {
	name, _, _ := strings.Cut(collation, "_")
	return name
}

// resolve returns the collation that e means where inherited is the default.
func (s *settings) resolve(e encoding, inherited string) string {
	if e.charset == "default" {
		e.charset = ""
	}
	switch {
	case strings.HasPrefix(e.collation, "uca"):
		return cmp.Or(e.charset, charsetOf(inherited)) + "_" + e.collation
	case e.collation == "default":
		return s.Collations[cmp.Or(e.charset, charsetOf(inherited))]
	case e.collation != "":
		return e.collation
	case e.charset != "":
		return s.Collations[e.charset]
	}
	return inherited
}

// definition reads a column's name, type and attributes.
func (r *reader) definition(table Name) definition {
	path := r.path()
	d := definition{Column: r.dataType()}
	d.Name = path[len(path)-1]
	if r.hasMode(modeOracle) && d.Kind == Date || r.hasMode(modeMaxDB) && d.Kind == Timestamp {
		d.Kind, d.Type = DateTime, "datetime"
	}
	if r.hasMode(modeOracle) && d.Type == "blob" && d.Length == 0 {
		d.Type = "longblob"
	}
	e := encoding{d.Charset, d.Collation}
	for !r.atItemEnd() && !r.at("partition") {
		if !r.encodingOption(&e) {
			r.attribute(&d, &e, table)
		}
	}
	d.Charset, d.Collation = e.charset, e.collation
	return d
}

func (r *reader) attribute(d *definition, e *encoding, table Name) {
	switch {
	case r.accept("not", "null"):
		d.Nullable = false
	case r.accept("auto_increment"), r.accept("serial", "default", "value"):
		d.AutoIncrement, d.Nullable = true, false
	case r.accept("invisible"):
		d.Invisible = true
	case r.accept("unique"):
		r.accept("key")
	case r.accept("key"):
		d.Primary = true
	case r.accept("binary"):
		d.binary = true
	case r.accept("ascii"):
		e.charset = "latin1"
	case r.accept("unicode"):
		e.charset = "ucs2"
	case r.accept("byte"):
		e.charset = "binary"
	case r.accept("as", "row"):
		d.Generated, d.Nullable = "row "+r.option(), false
	case r.accept("as"):
		d.Generated = r.expression()
	case r.accept("with", "system", "versioning"):
		d.versioned = true
	case r.accept("references"):
		if key := r.references(ForeignKey{Columns: []string{d.Name}}, table); r.Server.InlineReferences {
			if d.key != nil {
				key.Name = d.key.Name
			}
			d.key = &key
		}
	case r.accept("constraint"):
		if !r.at("check", "references") {
			if name := r.identifier(); r.at("references") && r.Server.MariaDB {
				d.key = &ForeignKey{Name: name}
			}
		}
	case r.accept("first"):
		d.first = true
	case r.accept("after"):
		d.after = r.identifier()
	default:
		r.accept("default")
		r.skip()
	}
}

// expression reads a group in parentheses, and spells it so that the server's
// rendering of a simple expression equals the user's.
func (r *reader) expression() string {
	end := *r
	end.skip()
	var parts []string
	for !r.done() && len(r.rest)+len(r.text) > len(end.rest)+len(end.text) {
		class, value := r.class, r.take()
		switch {
		case class == quotedText:
			parts = append(parts, "'"+value+"'")
		case class != word || value[0] != '_' || r.class != quotedText:
			parts = append(parts, strings.ToLower(value))
		}
	}
	for len(parts) > 2 && isOneGroup(parts) {
		parts = parts[1 : len(parts)-1]
	}
	return strings.Join(parts, " ")
}

func isOneGroup(parts []string) bool {
	depth := 0
	closes := slices.IndexFunc(parts, func(part string) bool {
		switch part {
		case "(":
			depth++
		case ")":
			depth--
		}
		return depth == 0
	})
	return closes == len(parts)-1
}

var binaryTypes = strings.NewReplacer("char", "binary", "text", "blob")

// column completes a definition in a table with that default collation.
func (s *settings) column(d definition, inherited string) Column {
	c := d.Column
	c.Charset, c.Collation = "", ""
	if c.hasCharset() {
		collation := s.resolve(encoding{d.Charset, d.Collation}, inherited)
		if d.binary && d.Collation == "" && collation != "binary" {
			collation = charsetOf(collation) + "_bin"
		}
		c.setCollation(collation)
	}
	// TEXT(n) picks a size, and a VARCHAR that is too long becomes a TEXT.
	if bytes := c.maxSize(); c.Length > 0 && (c.blobSize() > 0 || bytes > blobBytes[1]) {
		c.fitBlob(bytes)
	}
	return c
}

// maxSize returns the bytes that Length characters can take.
func (c *Column) maxSize() int64 {
	if c.Kind == Text {
		return int64(c.Length) * maxBytes(c.Charset)
	}
	return int64(c.Length)
}

func maxBytes(charsetName string) int64 {
	if c := charset.ByName(charsetName); c != nil {
		return int64(c.MaxBytes())
	}
	return 4
}

func (c *Column) setCollation(collation string) {
	c.Charset, c.Collation = charsetOf(collation), collation
	if c.Kind == Text && collation == "binary" {
		c.Kind, c.Type, c.Charset, c.Collation = Binary, binaryTypes.Replace(c.Type), "", ""
	}
}
