package lookup

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"time"

	"invalidator/internal/mysqlconn"
)

const (
	// rowLimit is how many rows one argument set may return before its columns count as unknown.
	rowLimit = 10_000
	// statementTimeout is enforced by the server, so a slow lookup does not run on unattended.
	statementTimeout = 10 * time.Second
)

// MariaDB skips what is marked for MySQL 5.7 and later, and MySQL what is marked M!.
var (
	enterSession = fmt.Sprintf("SET @invalidator_zone = @@time_zone, time_zone = '+00:00', sql_select_limit = %d"+
		" /*!50708 , max_execution_time = %d */ /*M! , max_statement_time = %d */",
		rowLimit+1, statementTimeout.Milliseconds(), statementTimeout/time.Second)
	leaveSession = "SET time_zone = @invalidator_zone, sql_select_limit = DEFAULT" +
		" /*!50708 , max_execution_time = DEFAULT */ /*M! , max_statement_time = DEFAULT */"
)

// inSession calls work in a new read-only transaction, under the limits of a
// lookup. The pool gets the connection back without them, or not at all. It
// stays in the database, since a session cannot leave one.
func inSession(ctx context.Context, db *sql.DB, database string, work func(*sql.Tx) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer func() {
		if _, err := conn.ExecContext(ctx, leaveSession); err != nil {
			_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // discards it
		}
	}()
	if _, err := conn.ExecContext(ctx, enterSession); err != nil {
		return err
	}
	if _, err := conn.ExecContext(ctx, "USE "+mysqlconn.Quote(database)); err != nil {
		return err
	}
	tx, err := conn.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written, and a broken connection fails leaveSession too
	return work(tx)
}
