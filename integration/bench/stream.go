package main

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/redis/go-redis/v9"
)

// stream reads the binlog and drops it unparsed. So that it can be timed like
// the others, it deletes the keys of row 1 when the first event comes, and of
// row 2 at the end of the backlog.
type stream struct {
	reference
	EndFile   string `required:""`
	EndOffset uint32 `required:""`

	client  *redis.Client
	file    string
	started bool
}

const streamRows = 2

// cachedRows returns how many of a backlog's rows to cache for the consumer.
func (c consumer) cachedRows(rows int) int {
	if c == theStream {
		return streamRows
	}
	return rows
}

// Run reads until ctx ends.
func (s *stream) Run(ctx context.Context) error {
	addr, err := netip.ParseAddrPort(s.MySQL)
	if err != nil {
		return err
	}
	s.client = redis.NewClient(&redis.Options{Addr: s.Redis})
	syncer := replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		Host: addr.Addr().String(), Port: addr.Port(), User: "root", Flavor: s.flavor(), ServerID: referenceServerID,
		RawModeEnabled: true, DiscardGTIDSet: true, DisableRetrySync: true, SynchronousEventHandler: s,
		Logger: slog.New(slog.DiscardHandler),
	})
	defer syncer.Close()
	events, err := syncer.StartSync(mysql.Position{Name: s.File, Pos: s.Offset})
	if err != nil {
		return err
	}
	if _, err := events.GetEvent(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// HandleEvent is called by the syncer.
func (s *stream) HandleEvent(e *replication.BinlogEvent) error {
	if rotate, ok := e.Event.(*replication.RotateEvent); ok {
		s.file = string(rotate.NextLogName)
	}
	switch {
	case !s.started:
		s.started = true
		return s.unlink(1)
	case e.Header.LogPos == s.EndOffset && s.file == s.EndFile:
		return s.unlink(streamRows)
	}
	return nil
}

func (s *stream) unlink(id int) error {
	return s.client.Unlink(context.Background(), idKey(id), skuKey(id)).Err()
}
