package schema

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"invalidator/internal/mysqlconn"
)

// Server holds the settings that decide what the binlog says and leaves out.
type Server struct {
	MariaDB bool `json:"mariadb,omitempty"`
	// LogsCascades says that rows changed by a foreign key have row events.
	LogsCascades bool `json:"logs_cascades,omitempty"`
	FullRowImage bool `json:"full_row_image,omitempty"`
	// LowerCaseNames says that databases and tables are named in any letter
	// case. A catalog then holds their names in lower case.
	LowerCaseNames bool `json:"lower_case_names,omitempty"`
	// InlineReferences says that REFERENCES after a column makes a foreign key.
	InlineReferences bool `json:"inline_references,omitempty"`
}

// Inspect reads the server's global settings.
func Inspect(ctx context.Context, db *sql.DB) (Server, error) {
	settings := map[string]string{}
	err := mysqlconn.EachRow(ctx, db, func(row []string) { settings[row[0]] = row[1] },
		`SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('version', 'binlog_row_image', 'lower_case_table_names', 'innodb_native_foreign_keys')`)
	if err != nil {
		return Server{}, fmt.Errorf("read server settings: %w", err)
	}
	majorText, _, _ := strings.Cut(settings["version"], ".")
	major, _ := strconv.Atoi(majorText)
	return Server{
		MariaDB:          strings.Contains(settings["version"], "MariaDB"),
		LogsCascades:     settings["innodb_native_foreign_keys"] == "OFF",
		FullRowImage:     strings.HasPrefix(settings["binlog_row_image"], "FULL"),
		LowerCaseNames:   settings["lower_case_table_names"] != "0",
		InlineReferences: major >= 9,
	}, nil
}

// Fold returns the name of a database or a table as a catalog holds it.
func (s Server) Fold(name string) string {
	if s.LowerCaseNames {
		return strings.ToLower(name)
	}
	return name
}

// FoldName folds both parts of a name.
func (s Server) FoldName(n Name) Name { return Name{s.Fold(n.Database), s.Fold(n.Table)} }
