package canal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/internal/mysqlconn"
	"invalidator/internal/refusal"
)

const replicationGrant = "REPLICATION SLAVE, REPLICATION CLIENT ON *.*"

// Check refuses a source whose binlog cannot serve, naming the fix.
func Check(ctx context.Context, source *mysqlconn.Server) error {
	return inSession(ctx, source, func(s session) error {
		if _, err := s.end(ctx); err != nil {
			return err
		}
		format, err := s.value(ctx, "@@global.binlog_format")
		if err == nil && format != "ROW" {
			return refusal.Of(fmt.Errorf(
				"MySQL at %s has binlog_format=%s, which hides the changed rows; set binlog_format=ROW", source, format))
		}
		return err
	})
}

// End returns the end of the source's binlog, with no era.
func End(ctx context.Context, source *mysqlconn.Server) (end Position, err error) {
	err = inSession(ctx, source, func(s session) error {
		end, err = s.end(ctx)
		return err
	})
	return end, err
}

// session is one connection, so its answers come from one server even if the
// address moves meanwhile.
type session struct {
	*sql.Conn
	server   *mysqlconn.Server
	mariaDB  bool
	identity string
}

func inSession(ctx context.Context, server *mysqlconn.Server, use func(session) error) error {
	conn, err := server.Session(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s := session{Conn: conn, server: server}
	var version string
	if err := conn.QueryRowContext(ctx, "SELECT @@version, "+identityExpression).Scan(&version, &s.identity); err != nil {
		return err
	}
	s.mariaDB = strings.Contains(version, "MariaDB")
	return server.NeedsGrant(use(s), replicationGrant)
}

// identityExpression relies on MariaDB skipping comments for MySQL 5.7 and later.
const identityExpression = "COALESCE(/*!80000 @@server_uuid, */ CAST(@@server_id AS CHAR))"

func (s session) value(ctx context.Context, expression string) (string, error) {
	var value sql.NullString
	err := s.QueryRowContext(ctx, "SELECT "+expression).Scan(&value)
	return value.String, err
}

func (s session) gtids(ctx context.Context, expression string) (GTIDs, error) {
	text, err := s.value(ctx, expression)
	if err != nil {
		return GTIDs{}, err
	}
	return parseGTIDs(text)
}

// show runs the first of a statement's spellings that the server knows.
func (s session) show(ctx context.Context, current, former string) ([]map[string]string, error) {
	if s.mariaDB {
		current = former
	}
	records, err := mysqlconn.Records(ctx, s, current)
	if mysqlconn.Code(err) == gomysql.ER_PARSE_ERROR {
		return mysqlconn.Records(ctx, s, former)
	}
	return records, err
}

func (s session) status(ctx context.Context, like string) (map[string]string, error) {
	records, err := mysqlconn.Records(ctx, s, "SHOW GLOBAL STATUS LIKE '"+like+"'")
	values := make(map[string]string, len(records))
	for _, record := range records {
		values[record["Variable_name"]] = record["Value"]
	}
	return values, err
}

// end may lie past transactions that are not yet visible, and its GTIDs lack them.
func (s session) end(ctx context.Context) (Position, error) {
	records, err := s.show(ctx, "SHOW BINARY LOG STATUS", "SHOW MASTER STATUS")
	if err != nil {
		return Position{}, err
	}
	if len(records) == 0 {
		return Position{}, refusal.Of(fmt.Errorf(
			"the binlog is off on MySQL at %s; start it with log_bin and binlog_format=ROW", s.server))
	}
	end, err := s.position(records[0]["File"], records[0]["Position"])
	if err != nil {
		return end, err
	}
	end.GTIDs, err = parseGTIDs(records[0]["Executed_Gtid_Set"])
	return end, err
}

// lastCommit is where MariaDB's last visible transaction ends.
func (s session) lastCommit(ctx context.Context) (Position, error) {
	status, err := s.status(ctx, "Binlog_snapshot_%")
	if err != nil {
		return Position{}, err
	}
	return s.position(status["Binlog_snapshot_file"], status["Binlog_snapshot_position"])
}

func (s session) position(file, offset string) (Position, error) {
	p := Position{Server: s.identity}
	var fileErr, offsetErr error
	p.Log, p.File, fileErr = splitFileName(file)
	p.Offset, offsetErr = strconv.ParseUint(offset, 10, 64)
	return p, errors.Join(fileErr, offsetErr)
}

// present is where a stream with no past begins.
func (s session) present(ctx context.Context) (p Position, err error) {
	if s.mariaDB {
		if p, err = s.lastCommit(ctx); err != nil {
			return p, err
		}
		p.GTIDs, err = s.gtids(ctx, fmt.Sprintf("BINLOG_GTID_POS(CONVERT(X'%x' USING utf8mb4), %d)", p.FileName(), p.Offset))
		p.Changed = p.GTIDs
		return p, err
	}
	if p, err = s.end(ctx); err != nil {
		return p, err
	}
	mode, err := s.value(ctx, "@@gtid_mode")
	p.Anonymous, p.Changed = mode != "ON", p.GTIDs
	return p, err
}

// awaitCommits waits for the transactions that have a GTID but are not yet
// visible. Those before the present are never read, so no mark would wait for them.
func (s session) awaitCommits(ctx context.Context) error {
	late, err := s.value(ctx, "WAIT_FOR_EXECUTED_GTID_SET(REGEXP_REPLACE(@@global.gtid_owned, '#[0-9]+', ''), 3)")
	if err == nil && late != "0" {
		return errors.New("commits are logged but not yet visible")
	}
	return err
}
