// Package state keeps the checkpoint, the lease and the layouts in MySQL.
package state

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
)

// Grant is what an account needs on the state database.
const Grant = "CREATE, ALTER, INDEX, SELECT, INSERT, UPDATE, DELETE ON invalidator.*"

// schemaVersion is the highest number among the migrations.
const schemaVersion = 1

// Each file's name starts with the version it belongs to. Several processes
// may migrate at once and DDL is not transactional, so every statement must be
// safe to repeat.
//
//go:embed migrations/*.sql
var migrations embed.FS

// Migrate creates the state database or brings it up to date. It writes
// nothing to one that is current.
func Migrate(ctx context.Context, db *sql.DB) error {
	version, err := storedVersion(ctx, db)
	if err != nil {
		return err
	}
	for ; version < schemaVersion; version++ {
		if err := migrateTo(ctx, db, version+1); err != nil {
			return fmt.Errorf("migrate the state database to version %d: %w", version+1, err)
		}
	}
	return nil
}

// storedVersion is 0 where the state database has not been made.
func storedVersion(ctx context.Context, db *sql.DB) (int, error) {
	var version int
	err := db.QueryRowContext(ctx, "SELECT COALESCE(MAX(version), 0) FROM invalidator.schema_versions").Scan(&version)
	switch {
	case isMissing(err):
		return 0, nil
	case err != nil:
		return 0, fmt.Errorf("read the state database: %w", err)
	case version > schemaVersion:
		return 0, refusal.Of(fmt.Errorf(
			"the state database has version %d, and this release knows only %d; run a newer release", version, schemaVersion))
	}
	return version, nil
}

func migrateTo(ctx context.Context, db *sql.DB, version int) error {
	files, err := fs.Glob(migrations, fmt.Sprintf("migrations/%03d_*.sql", version))
	if err != nil {
		return err
	}
	statements := []string{
		"CREATE DATABASE IF NOT EXISTS invalidator CHARACTER SET utf8mb4",
		"CREATE TABLE IF NOT EXISTS invalidator.schema_versions (version INT NOT NULL PRIMARY KEY) ENGINE=InnoDB",
	}
	for _, file := range files {
		script, err := migrations.ReadFile(file)
		if err != nil {
			return err
		}
		statements = append(statements, strings.Split(strings.TrimSuffix(strings.TrimSpace(string(script)), ";"), ";\n")...)
	}
	statements = append(statements, fmt.Sprintf("INSERT IGNORE INTO invalidator.schema_versions VALUES (%d)", version))
	for _, statement := range statements {
		if _, err := db.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// isMissing reports whether a read failed only because nothing was ever stored.
func isMissing(err error) bool {
	code := mysqlconn.Code(err)
	return errors.Is(err, sql.ErrNoRows) || code == gomysql.ER_NO_SUCH_TABLE || code == gomysql.ER_BAD_DB_ERROR
}
