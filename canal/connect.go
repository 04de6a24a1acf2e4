package canal

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"go.uber.org/zap"

	"invalidator/canal/rows"
	"invalidator/canal/wire"
	"invalidator/internal/mysqlconn"
)

// errGone means that the server's log does not continue from our position.
var errGone = errors.New("the position is gone")

// isGone also counts the server's refusal, which stands for a purged log and other bad starts.
func isGone(err error) bool {
	return errors.Is(err, errGone) || errors.Is(err, wire.ErrCorrupt) ||
		mysqlconn.Code(err) == gomysql.ER_MASTER_FATAL_ERROR_READING_BINLOG
}

// Holds reports whether the source has every watched transaction before a position, and its log after it.
func Holds(ctx context.Context, source *mysqlconn.Server, position Position) (bool, error) {
	s := NewStream(Config{Source: source, Log: zap.NewNop()}, &Resume{Position: position})
	defer s.Close()
	err := s.connect(ctx)
	if isGone(err) {
		return false, nil
	}
	return err == nil, err
}

// connect opens the log at the last boundary: by file on the same server, by
// GTID on another, and at the present if there is none to go back to.
func (s *Stream) connect(ctx context.Context) error {
	s.source.DropIdle()
	var request wire.Request
	err := inSession(ctx, s.source, func(server session) (err error) {
		s.mariaDB = server.mariaDB
		request = wire.Request{MariaDB: server.mariaDB, Accept: sameServer(server.identity)}
		switch {
		case s.homeless:
			err = s.moveToPresent(ctx, server)
		case s.now.Server != server.identity:
			request.GTIDs, err = s.moveByGTID(ctx, server)
		}
		if err != nil {
			return err
		}
		end, err := server.end(ctx)
		s.end = Point{s.now.Era, end.File, end.Offset}
		return err
	})
	if err != nil {
		return err
	}
	request.File, request.Offset = s.now.FileName(), uint32(s.now.Offset)-s.now.Last.Size
	if s.conn, err = wire.Dial(ctx, s.source.Config, request); err != nil {
		return s.source.NeedsGrant(err, replicationGrant)
	}
	if s.bridging = request.GTIDs != nil; s.bridging {
		s.log.Info("another server is at the address; going on by GTID",
			zap.String("server", s.now.Server), zap.Stringer("gtids", s.now.GTIDs))
		return nil
	}
	return s.recognise()
}

func sameServer(identity string) func(*client.Conn) error {
	return func(conn *client.Conn) error {
		result, err := conn.Execute("SELECT " + identityExpression)
		if err != nil {
			return err
		}
		if reached, _ := result.GetString(0, 0); reached != identity {
			return fmt.Errorf("the address leads to server %s and to %s", identity, reached)
		}
		return nil
	}
}

func (s *Stream) moveToPresent(ctx context.Context, server session) error {
	present, err := server.present(ctx)
	if err != nil {
		return err
	}
	if s.gap != nil && !present.Anonymous && !server.mariaDB {
		if err := server.awaitCommits(ctx); err != nil {
			return err
		}
	}
	present.Era = s.nextEra()
	s.now.Position, s.now.Prepared, s.lastTransaction = present, nil, present.Point
	return nil
}

func (s *Stream) nextEra() int64 { return max(time.Now().UnixMicro(), s.mark.Era+1) }

// recognise reads up to the position, making sure that this is the log it was taken from.
func (s *Stream) recognise() error {
	for described := false; !described || s.now.Last != (Stamp{}); {
		e, err := s.conn.Next()
		switch {
		case err != nil:
			return err
		case !described && e.EventType == replication.FORMAT_DESCRIPTION_EVENT:
			if s.now.Created != 0 && s.now.Created != e.Timestamp {
				return fmt.Errorf("%w: %s was begun anew", errGone, s.now.FileName())
			}
			s.now.Created, described = e.Timestamp, true
		case !described, e.Nested, e.Flags&replication.LOG_EVENT_IGNORABLE_F != 0 && e.LogPos == 0:
		case s.now.Last != Stamp{e.EventSize, e.Sum}:
			return fmt.Errorf("%w: another event now ends at %s", errGone, s.now.Position)
		default:
			return nil
		}
	}
	if s.homeless || !s.now.Before(s.end) {
		return nil
	}
	// No stamp vouches for the position, so at least no transaction may span it.
	e, err := s.conn.Peek()
	if err == nil && isInsideTransaction(e) {
		return fmt.Errorf("%w: a transaction now spans %s", errGone, s.now.Position)
	}
	return err
}

// isInsideTransaction relies on every transaction's beginning with a GTID event, if only an anonymous one.
func isInsideTransaction(e *wire.Event) bool {
	switch e.EventType {
	case replication.QUERY_EVENT, replication.TABLE_MAP_EVENT, replication.XID_EVENT:
		return true
	}
	return e.Nested || rows.IsRowsEvent(e.EventType)
}
