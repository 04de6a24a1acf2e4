package lookup

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"

	"invalidator/internal/mysqlconn"
)

const (
	// rowLimit is how many rows one argument set may return before its columns count as unknown.
	rowLimit = 10_000
	// statementTimeout is enforced by the server, so a slow lookup does not run on unattended.
	statementTimeout = 10 * time.Second
)

// anyDateMode keeps the server's dialect. Without it MySQL refuses to compare a stored zero date.
const anyDateMode = `REGEXP_REPLACE(CONCAT(@@sql_mode, ',ALLOW_INVALID_DATES'), 'NO_ZERO_[A-Z_]+|TRADITIONAL', '')`

// MariaDB skips what is marked for MySQL 5.7 and later, and MySQL what is marked M!.
var (
	enterSession = []string{
		"SET SESSION TRANSACTION READ ONLY",
		fmt.Sprintf("SET @invalidator_zone = @@time_zone, @invalidator_mode = @@sql_mode,"+
			" time_zone = '+00:00', sql_mode = "+anyDateMode+", sql_select_limit = %d"+
			" /*!50708 , max_execution_time = %d */ /*M! , max_statement_time = %d */",
			widestUnion*(rowLimit+1), statementTimeout.Milliseconds(), statementTimeout/time.Second),
	}
	leaveSession = []string{
		"SET SESSION TRANSACTION READ WRITE",
		"SET time_zone = @invalidator_zone, sql_mode = @invalidator_mode, sql_select_limit = DEFAULT" +
			" /*!50708 , max_execution_time = DEFAULT */ /*M! , max_statement_time = DEFAULT */",
	}
)

// inSession calls work on a connection that cannot write, under the limits of a
// lookup. No transaction spans its statements, so DDL waits for one at most. The
// pool gets the connection back without those settings, or not at all. It stays
// in the database, since a session cannot leave one.
func inSession(ctx context.Context, db *sql.DB, database string, work func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer func() {
		if mysqlconn.ExecAll(ctx, conn, leaveSession...) != nil {
			mysqlconn.Discard(conn)
		}
	}()
	if err := mysqlconn.ExecAll(ctx, conn, slices.Concat(enterSession, []string{"USE " + mysqlconn.Quote(database)})...); err != nil {
		return err
	}
	return work(conn)
}
