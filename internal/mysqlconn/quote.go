package mysqlconn

import "strings"

// Quote writes a database's, table's or column's name for a statement.
func Quote(identifier string) string { return "`" + strings.ReplaceAll(identifier, "`", "``") + "`" }
