// Package canal reads a server's binlog as row changes, and knows where it is
// in that log, across restarts, failovers and schema changes.
package canal

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/canal/rows"
	"invalidator/canal/wire"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/wait"
)

// A batch ends when nothing more has arrived, or at one of these.
const (
	batchChanges    = 2048
	batchValueBytes = 1 << 20
	batchLogBytes   = 4 << 20
)

// Watcher says which rows are wanted. Watchers with equal fingerprints want the same.
type Watcher interface {
	rows.Watcher
	Fingerprints() []string
}

// Config is what a stream reads, and for whom.
type Config struct {
	Source *mysqlconn.Server
	// Watcher is asked once for each batch, when its first event has arrived.
	Watcher func() Watcher
	// OwnDatabase is where the reader keeps its state; see Batch.Foreign.
	OwnDatabase string
	Log         *zap.Logger
}

// Batch is a stretch of the binlog. It may hold no changes, and may end inside a transaction.
type Batch struct {
	Changes []rows.Change
	// CommittedAt is when the first of Changes was committed.
	CommittedAt time.Time
	// Resume is the last boundary so far. A stream from there repeats all later batches.
	Resume *Resume
	Mark   Mark
	// Gap says why part of the log could not be read. Changes then widen every table.
	Gap error
	// Foreign says that something other than the reader's own state was written.
	Foreign bool
	// Backlog says that the stream has yet to reach what was the end when it connected.
	Backlog bool
	// Lag is the age of the last transaction read, or 0 if the server had no more.
	Lag time.Duration
}

// Stream reads the binlog. It reconnects by itself, and is for one goroutine.
type Stream struct {
	source      *mysqlconn.Server
	watcherNow  func() Watcher
	ownDatabase string
	log         *zap.Logger

	conn      *wire.Conn
	connected atomic.Bool
	outdated  atomic.Bool
	mariaDB   bool
	end       Point // of the log, on connecting
	homeless  bool  // there is no position to go back to
	bridging  bool  // a successor is skipping what we have read
	gap       error // why we are homeless, unless this is the first start
	goneAt    *Point

	now, boundary   cursor
	transaction     transaction
	lastTransaction Point
	mark            Mark

	watcher Watcher
	tables  tables
	buffer  *rows.Buffer
	batch   Batch
}

// NewStream returns a stream from a Resume, or from the present if that is nil.
func NewStream(config Config, from *Resume) *Stream {
	s := &Stream{
		source: config.Source, watcherNow: config.Watcher, ownDatabase: config.OwnDatabase, log: config.Log,
		homeless: from == nil, tables: tables{byID: map[uint64]*mappedTable{}},
	}
	if from != nil {
		s.boundary.Resume, s.lastTransaction = *from, Point{Era: from.Era}
		s.now, s.mark.Era = s.boundary, from.Era
		if from.Server == "" {
			s.homeless, s.gap = true, errors.New("it is not known which deletes are missing")
		}
	}
	return s
}

// Connected reports whether the log is open. Any goroutine may ask.
func (s *Stream) Connected() bool { return s.connected.Load() }

// Reconnect has the stream dial again, since its address may have moved while the
// old server stays up. Any goroutine may call it.
func (s *Stream) Reconnect() { s.outdated.Store(true) }

// Next waits for the next batch, whose changes live in buffer. There is one on
// each connect and about one a second at least while connected. It fails only when
// ctx, which must be the same in every call, ends, or with a refusal.
func (s *Stream) Next(ctx context.Context, buffer *rows.Buffer) (Batch, error) {
	buffer.Reset()
	s.buffer, s.batch = buffer, Batch{}
	s.tables.batch++
	err := wait.Persist(ctx, s.log, "read the binlog", func() error {
		step := s.read
		if s.conn == nil {
			step = s.open
		}
		err := step(ctx)
		s.seal()
		if err == nil {
			return nil
		}
		s.fallBack(err)
		if len(buffer.Changes) > 0 {
			return nil // the boundary may have passed them
		}
		return err
	})
	s.batch.Changes, s.batch.Resume, s.batch.Mark = buffer.Changes, new(s.boundary.Resume), s.mark
	return s.batch, err
}

func (s *Stream) open(ctx context.Context) error {
	s.outdated.Store(false)
	if err := s.connect(ctx); err != nil {
		return err
	}
	s.watcher = s.watcherNow()
	if err := s.fetchLayouts(ctx); err != nil {
		return err
	}
	if err := s.followSettings(ctx); err != nil {
		return err
	}
	if s.gap != nil {
		s.transaction.committedAt = time.Now()
		s.widenEverything(s.gap)
		s.widenFormer(s.boundary.Layouts)
	}
	if !s.bridging {
		s.boundary = s.now
	}
	s.homeless, s.gap = false, nil
	s.connected.Store(true)
	return nil
}

// read fills a batch. Inside a transaction or a backlog more is sure to come,
// so waiting for it costs no time.
func (s *Stream) read(ctx context.Context) error {
	if s.outdated.Load() {
		return errors.New("the address leads to another server now")
	}
	if err := s.conn.Wait(); err != nil {
		return err
	}
	if watcher := s.watcherNow(); watcher != s.watcher {
		s.watcher = watcher
		if err := s.fetchLayouts(ctx); err != nil {
			return err
		}
	}
	for read := 0; read < batchLogBytes && len(s.buffer.Changes) < batchChanges && s.buffer.Size() < batchValueBytes; {
		event, err := s.conn.Next()
		if err != nil {
			return err
		}
		if isHeartbeat(event) {
			s.heartbeat(event)
			return nil
		}
		if err := s.handle(ctx, event); err != nil {
			return err
		}
		read += int(event.EventSize)
		if !s.transaction.open && !s.conn.Ready() && !s.now.Before(s.end) {
			break
		}
	}
	if !s.transaction.committedAt.IsZero() {
		s.batch.Lag = max(time.Since(s.transaction.committedAt), 0)
	}
	return nil
}

// seal works out the GTID sets that the batch reports.
func (s *Stream) seal() {
	atBoundary := s.now.run == s.boundary.run && s.now.GTIDs == s.boundary.GTIDs
	s.now.settle()
	if atBoundary {
		s.boundary.GTIDs, s.boundary.run = s.now.GTIDs, gtidRun{}
	}
	s.boundary.settle()
	if s.transaction.mattered {
		s.now.Changed, s.boundary.Changed, s.transaction.mattered = s.now.GTIDs, s.now.GTIDs, false
	}
	s.mark = Mark{Point: s.lastTransaction, Server: s.now.Server, Count: s.now.transactions}
	if !s.now.Anonymous {
		s.mark.GTIDs = s.now.GTIDs
	}
	// Inside a compressed transaction, the offset is already that of its end.
	s.batch.Backlog = s.now.Before(s.end) || s.transaction.open && s.boundary.Before(s.end)
}

// fallBack returns to the last boundary, and gives that up too if it has now
// been found gone twice.
func (s *Stream) fallBack(cause error) {
	s.Close()
	s.now, s.transaction = s.boundary, transaction{}
	s.lastTransaction = Point{Era: s.now.Era}
	if !isGone(cause) || s.homeless {
		return
	}
	if s.goneAt != nil && *s.goneAt == s.now.Point {
		s.homeless, s.gap = true, cause
	}
	s.goneAt = new(s.now.Point)
}

// Close ends the connection, if there is one.
func (s *Stream) Close() {
	s.connected.Store(false)
	if s.conn != nil {
		s.conn.Close()
		s.conn = nil
	}
}
