package canal

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"invalidator/canal/schema"
	"invalidator/canal/wire"
)

// query handles a statement. The server itself spells those that begin and end transactions.
func (s *Stream) query(ctx context.Context, e *wire.Event) error {
	status, database, text, err := splitQuery(e)
	if err != nil {
		return fmt.Errorf("%w: a statement: %w", wire.ErrCorrupt, err)
	}
	switch {
	case string(text) == "BEGIN":
		s.transaction.explicit = true
	case string(text) == "COMMIT", string(text) == "ROLLBACK": // tables without transactions keep their changes
		s.transaction.explicit = false
	case bytes.HasPrefix(text, []byte("XA ")):
		s.xaStatement(string(text))
	default:
		s.batch.Foreign = s.batch.Foreign || !bytes.Contains(text, []byte(s.ownDatabase+"."))
		if err := s.apply(ctx, schema.Statement{Database: string(database), SQL: text, StatusVars: status}); err != nil {
			return err
		}
	}
	if !s.transaction.explicit {
		s.commit(e)
	}
	return nil
}

func splitQuery(e *wire.Event) (status, database, text []byte, err error) {
	fixed := 13
	if e.EventType == replication.EXECUTE_LOAD_QUERY_EVENT {
		fixed += 13 // where the loaded file is
	}
	if len(e.Body) < fixed {
		return nil, nil, nil, gomysql.ErrMalformPacket
	}
	databaseAt := fixed + int(binary.LittleEndian.Uint16(e.Body[11:]))
	textAt := databaseAt + int(e.Body[8]) + 1
	if len(e.Body) < textAt {
		return nil, nil, nil, gomysql.ErrMalformPacket
	}
	text = e.Body[textAt:]
	if e.EventType == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		text, err = gomysql.DecompressMariadbData(text)
	}
	return e.Body[fixed:databaseAt], e.Body[databaseAt : textAt-1], text, err
}
