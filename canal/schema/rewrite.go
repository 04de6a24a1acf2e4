package schema

import "slices"

// rewritesRows reports whether going from one layout to the other can change a
// value that a SELECT returns. origins has, for each new column, its index in
// the old layout or -1. In strict mode the server fails where it would have
// replaced a NULL or a negative number, or cut converted text short.
func rewritesRows(before, after *Table, origins []int, strict bool) bool {
	if before.Engine != after.Engine && (!keepsRows(before.Engine) || !keepsRows(after.Engine)) {
		return true
	}
	for i, c := range after.Columns {
		if namesake := before.ColumnIndex(c.Name); c.Name != "" && namesake >= 0 && namesake != origins[i] {
			return true
		}
		if origins[i] >= 0 && !keepsValues(before.Columns[origins[i]], c, strict) {
			return true
		}
	}
	return false
}

// impliesRewrite is rewritesRows for a table and its altered copy, whose columns pair by name.
func impliesRewrite(before, after *Table) bool {
	origins := make([]int, len(after.Columns))
	for i, c := range after.Columns {
		origins[i] = before.ColumnIndex(c.Name)
	}
	return before.Uncertain || after.Uncertain || rewritesRows(before, after, origins, false)
}

var integerBits = map[string]int{"tinyint": 8, "smallint": 16, "mediumint": 24, "int": 32, "bigint": 64}

func keepsValues(from, to Column, strict bool) bool {
	switch {
	case from.Kind != to.Kind, to.Generated != "" && to.Generated != from.Generated:
		return false
	case to.AutoIncrement && !from.AutoIncrement: // zeros are renumbered
		return false
	case from.Nullable && !to.Nullable && (!strict || to.Kind == Timestamp):
		return false
	case from.hasCharset() && !repertoireHolds(to.Charset, from.Charset):
		return false
	}
	keepsSign := from.Unsigned || !to.Unsigned
	switch from.Kind {
	case Integer:
		grown := integerBits[to.Type] - integerBits[from.Type]
		return (keepsSign || strict) && grown > 0 || grown == 0 && from.Unsigned == to.Unsigned
	case Text, Binary:
		return holdsStrings(from, to, strict)
	case Enum:
		return !slices.ContainsFunc(from.Labels, func(label string) bool { return !slices.Contains(to.Labels, label) })
	case Set:
		kept := slices.DeleteFunc(slices.Clone(to.Labels), func(label string) bool { return !slices.Contains(from.Labels, label) })
		return slices.Equal(kept, from.Labels)
	case Float:
		return keepsSign && from.Type == to.Type && from.Scale == to.Scale && from.Length <= to.Length && (from.Length > 0 || to.Length == 0)
	case Spatial:
		return true
	}
	return keepsSign && from.Scale == to.Scale && from.Length <= to.Length
}

func holdsStrings(from, to Column, strict bool) bool {
	switch {
	case to.Type == "binary": // pads
		return from.Type == to.Type && from.Length == to.Length
	case to.Type == "char": // strips spaces
		return from.Type == to.Type && from.Length <= to.Length
	case to.blobSize() == 0:
		return max(int64(from.Length), from.blobSize()) <= int64(to.Length)
	case from.blobSize() == 0:
		from.Charset = to.Charset
		return from.maxSize() <= to.blobSize()
	case from.Charset == to.Charset, strict, from.Charset == "utf8mb3" && to.Charset == "utf8mb4":
		return from.blobSize() <= to.blobSize()
	}
	return from.blobSize()*maxBytes(to.Charset) <= to.blobSize() || to.Type == "longtext"
}

// repertoireHolds reports whether one charset has every character of another.
func repertoireHolds(to, from string) bool {
	if to == from || from == "binary" {
		return to == from
	}
	full := []string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}
	return slices.Contains(full, to) || (to == "utf8mb3" || to == "ucs2") && !slices.Contains(full, from) ||
		from == "ascii" && to == "latin1"
}
