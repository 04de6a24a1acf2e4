package schema

import (
	"strings"
	"unicode"
)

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
