package canal

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"

	"invalidator/canal/rows"
	"invalidator/canal/wire"
)

// mariaDBPreparedXA is the flag on the GTID event of an XA transaction's first half.
const mariaDBPreparedXA = 64

// transaction is the one being read, or the last.
type transaction struct {
	open bool
	// explicit says that it ends with a commit, and not with its one statement.
	explicit    bool
	committedAt time.Time
	// xa collects the changes of an XA transaction, and is nil for any other.
	xa *branch
	// mattered says that watched rows or layouts changed since the last batch.
	mattered bool
}

func (s *Stream) handle(ctx context.Context, e *wire.Event) (err error) {
	if e.EventType == replication.ROTATE_EVENT {
		return s.rotate(e)
	}
	s.advance(e)
	switch e.EventType {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT, replication.GTID_TAGGED_LOG_EVENT:
		err = s.beginOnMySQL(e)
	case replication.MARIADB_GTID_EVENT:
		err = s.beginOnMariaDB(e)
	case replication.TABLE_MAP_EVENT:
		err = s.mapTable(e.Body)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		err = s.query(ctx, e)
	case replication.XA_PREPARE_LOG_EVENT:
		s.prepare(len(e.Body) > 0 && e.Body[0] != 0)
		s.commit(e)
	case replication.XID_EVENT, replication.TRANSACTION_PAYLOAD_EVENT:
		s.commit(e)
	case replication.INCIDENT_EVENT:
		s.widenEverything(errors.New("the server logged an incident: it left changes out of the binlog"))
		s.commit(e)
	case replication.FORMAT_DESCRIPTION_EVENT:
		s.now.Created = e.Timestamp
		s.passBoundary(Stamp{})
	case replication.PREVIOUS_GTIDS_EVENT:
		err = s.addPreviousGTIDs(e)
	case replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
		if isInFile(e) {
			s.passBoundary(Stamp{e.EventSize, e.Sum})
		}
	default:
		if rows.IsRowsEvent(e.EventType) {
			err = s.readRows(ctx, e)
		}
	}
	if s.transaction.open {
		s.lastTransaction = s.now.Point
	}
	return err
}

func isInFile(e *wire.Event) bool {
	return e.LogPos != 0 && e.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0
}

// advance follows the offset, of which events carry the low 32 bits, and on
// newer MariaDB inside a transaction nothing.
func (s *Stream) advance(e *wire.Event) {
	switch {
	case isInFile(e):
		s.now.Offset += uint64(e.LogPos - uint32(s.now.Offset))
	case s.transaction.open:
		s.now.Offset += uint64(e.EventSize)
	}
}

func (s *Stream) rotate(e *wire.Event) error {
	if len(e.Body) < 8 {
		return wire.ErrCorrupt
	}
	log, file, err := splitFileName(string(e.Body[8:]))
	if err != nil {
		return err
	}
	s.now.Log, s.now.File, s.now.Offset = log, file, 0
	s.transaction.open, s.transaction.xa = false, nil // a crash may have cut one short
	return nil
}

func isHeartbeat(e *wire.Event) bool {
	return e.EventType == replication.HEARTBEAT_EVENT || e.EventType == replication.HEARTBEAT_LOG_EVENT_V2
}

// heartbeat tells where a successor stopped skipping, if no transaction has.
func (s *Stream) heartbeat(e *wire.Event) {
	if s.bridging && !s.transaction.open && s.now.File >= s.end.File && uint64(e.LogPos) >= s.now.Offset {
		s.now.Offset = uint64(e.LogPos)
		s.bridging = s.now.Before(s.end)
		s.passBoundary(Stamp{})
	}
}

func (s *Stream) begin(committedAt time.Time) {
	s.now.transactions++
	s.transaction = transaction{open: true, committedAt: committedAt, mattered: s.transaction.mattered}
}

func (s *Stream) beginOnMySQL(e *wire.Event) error {
	const shortest = 25
	var gtid replication.GTIDEvent
	if len(e.Body) < shortest {
		return wire.ErrCorrupt
	}
	if e.EventType == replication.GTID_TAGGED_LOG_EVENT {
		var tagged replication.GtidTaggedLogEvent
		if err := tagged.Decode(e.Body); err != nil {
			return fmt.Errorf("%w: %w", wire.ErrCorrupt, err)
		}
		gtid = tagged.GTIDEvent
	} else if err := gtid.Decode(e.Body); err != nil {
		return fmt.Errorf("%w: %w", wire.ErrCorrupt, err)
	}
	s.begin(time.UnixMicro(max(int64(gtid.ImmediateCommitTimestamp), int64(e.Timestamp)*1e6)))
	if e.EventType == replication.ANONYMOUS_GTID_EVENT {
		s.now.Anonymous = true
	} else {
		s.now.addGTID(gtidOrigin{uuid: uuid.UUID(gtid.SID), tag: gtid.Tag}, uint64(gtid.GNO))
	}
	return nil
}

func (s *Stream) beginOnMariaDB(e *wire.Event) error {
	const shortest = 13
	if len(e.Body) < shortest {
		return wire.ErrCorrupt
	}
	number, domain, flags := binary.LittleEndian.Uint64(e.Body), binary.LittleEndian.Uint32(e.Body[8:]), e.Body[12]
	// The time is in whole seconds. Its end keeps a fresh commit from looking old.
	s.begin(time.Unix(int64(e.Timestamp)+1, 0))
	s.now.addGTID(gtidOrigin{mariaDB: true, domain: domain, server: e.ServerID}, number)
	s.transaction.explicit = flags&replication.BINLOG_MARIADB_FL_STANDALONE == 0
	if flags&mariaDBPreparedXA != 0 {
		s.transaction.xa = &branch{}
	}
	return nil
}

func (s *Stream) commit(e *wire.Event) {
	if e.Nested {
		return
	}
	s.transaction.open, s.transaction.explicit, s.bridging = false, false, false
	s.lastTransaction = s.now.Point
	s.passBoundary(Stamp{e.EventSize, e.Sum})
	s.tables.trim()
}

// passBoundary makes this the place to resume from, if a reader can ask for it.
// It cannot ask for an offset past 4 GiB, but the file ends soon after one.
func (s *Stream) passBoundary(last Stamp) {
	if !s.bridging && !s.transaction.open && s.now.Offset <= math.MaxUint32 {
		s.now.Last = last
		s.boundary = s.now
	}
}

// addPreviousGTIDs fills in transactions that were being committed when the stream began.
func (s *Stream) addPreviousGTIDs(e *wire.Event) error {
	previous, err := gomysql.DecodeMysqlGTIDSet(e.Body)
	if err == nil && !previous.IsEmpty() {
		s.now.GTIDs, err = s.now.GTIDs.union(GTIDs{previous})
	}
	if err != nil {
		return fmt.Errorf("%w: %w", wire.ErrCorrupt, err)
	}
	s.passBoundary(Stamp{e.EventSize, e.Sum})
	return nil
}
