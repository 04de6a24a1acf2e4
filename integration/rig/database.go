package rig

import (
	"database/sql"
	"errors"
	"fmt"
	"strings"

	"github.com/go-sql-driver/mysql"

	"invalidator/internal/servers/serverstest"
)

const (
	errUnknownDatabase = 1049
	errXARolledBack    = 1402
	errCannotConvert   = 3854
)

// SQL runs statements as root in a new session that uses shop. The session has
// ended on return, so an XA transaction that it prepared is free for another to finish.
func (r *Rig) SQL(statements string) {
	r.t.Helper()
	id, err := r.runSession(statements)
	check(r.t, fmt.Sprintf("run %.200q", statements), err)
	serverstest.Eventually(r.t, r.Timeout, "the session to end", func() bool {
		var open bool
		err := r.MySQL.DB.QueryRow("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE ID = ?", id).Scan(&open)
		if isError(err, errCannotConvert) { // another session's statement holds raw bytes
			return false
		}
		check(r.t, "list sessions", err)
		return !open
	})
}

func (r *Rig) runSession(statements string) (id uint64, err error) {
	ctx := r.t.Context()
	db, err := sql.Open("mysql", r.MySQL.DSN()+"?multiStatements=true")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	session, err := db.Conn(ctx)
	if err != nil {
		return 0, err
	}
	defer session.Close()
	if err := session.QueryRowContext(ctx, "SELECT CONNECTION_ID()").Scan(&id); err != nil {
		return 0, err
	}
	// A test may have dropped shop, to make it again here.
	if _, err := session.ExecContext(ctx, "USE shop"); err != nil && !isError(err, errUnknownDatabase) {
		return 0, err
	}
	_, err = session.ExecContext(ctx, statements)
	return id, err
}

// Reset readies shared servers for the next test: an empty shop and no other
// database, no prepared transaction, no keys, and the daemon's grants as new.
func (r *Rig) Reset() {
	r.t.Helper()
	check(r.t, "roll back prepared transactions", r.rollBackPrepared())
	names, err := r.userDatabases()
	check(r.t, "list databases", err)
	statements := "SET foreign_key_checks = 0; DROP USER IF EXISTS " + User
	for _, name := range names {
		statements += "; DROP DATABASE `" + strings.ReplaceAll(name, "`", "``") + "`"
	}
	r.SQL(statements)
	r.prepareDatabase()
	check(r.t, "empty Redis", r.Redis.Client.FlushAll(r.t.Context()).Err())
}

func (r *Rig) prepareDatabase() {
	r.t.Helper()
	r.SQL("CREATE DATABASE IF NOT EXISTS shop")
	GrantMySQL(r.t, r.MySQL)
}

func (r *Rig) rollBackPrepared() error {
	rows, err := r.MySQL.DB.Query("XA RECOVER")
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var format, globalLength, branchLength int
		var xid []byte
		if err := rows.Scan(&format, &globalLength, &branchLength, &xid); err != nil {
			return err
		}
		_, err := r.MySQL.DB.Exec(fmt.Sprintf("XA ROLLBACK X'%x', X'%x', %d", xid[:globalLength], xid[globalLength:], format))
		if err != nil && !isError(err, errXARolledBack) {
			return err
		}
	}
	return rows.Err()
}

func (r *Rig) userDatabases() ([]string, error) {
	rows, err := r.MySQL.DB.Query("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA " +
		"WHERE SCHEMA_NAME NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema')")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var names []string
	for rows.Next() {
		var name string
		if err := rows.Scan(&name); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	return names, rows.Err()
}

func isError(err error, number uint16) bool {
	return errors.Is(err, &mysql.MySQLError{Number: number})
}
