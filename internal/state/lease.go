package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/wait"
)

const (
	// The server ends a session that is silent for this long, which frees its lock.
	sessionTimeoutSeconds = 10
	keepAliveInterval     = time.Second
	keepAliveTimeout      = 4 * time.Second
	// A write waits for replicas under semi-synchronous replication.
	writeTimeout = 30 * time.Second
)

// ErrDeposed means that another process has taken the lease.
var ErrDeposed = errors.New("another process is the leader now")

var errNotHeld = errors.New("the lease is not held")

// Lease is the right to move the checkpoint: a named lock, which costs no
// writes, and an epoch in the checkpoint's row, which stops a former leader.
type Lease struct {
	*Store
	log *zap.Logger
	// holder names this process, and differs from every other's name.
	holder string
	held   atomic.Pointer[tenure]

	// For the goroutine that saves.
	shelved  *tenure
	layouts  *shelf[canal.Layouts]
	prepared *shelf[canal.Prepared]
}

// tenure lasts as long as one session holds the lock.
type tenure struct {
	conn           *sql.Conn
	session, epoch uint64
	// refused is set when the server no longer knows this tenure.
	refused atomic.Bool
}

func (s *Store) lockName() string { return "invalidator:" + s.name }

// Acquire waits for the lease, calling standby about once a second while
// another process has it. It makes or migrates the state database.
func (s *Store) Acquire(ctx context.Context, log *zap.Logger, standby func()) (*Lease, error) {
	host, _ := os.Hostname()
	holder := fmt.Sprintf("%s (pid %d, since %s)", host, os.Getpid(), time.Now().UTC().Format("2006-01-02 15:04:05.000000"))
	l := &Lease{Store: s, log: log, holder: holder}
	return l, l.take(ctx, func() error { standby(); return nil })
}

func (l *Lease) take(ctx context.Context, taken func() error) error {
	var verdict error
	err := wait.Persist(ctx, l.log, "use the state database", func() error {
		l.server.DropIdle()
		conn, err := l.server.Session(ctx)
		if err != nil {
			return err
		}
		t := &tenure{conn: conn}
		got, err := t.lock(ctx, l.lockName(), 0)
		for err == nil && !got {
			if verdict = taken(); verdict != nil {
				mysqlconn.Discard(t.conn)
				return nil
			}
			got, err = t.lock(ctx, l.lockName(), 1)
		}
		if err == nil {
			err = l.claim(ctx, t)
		}
		if err != nil {
			mysqlconn.Discard(t.conn)
			return l.server.NeedsGrant(err, Grant)
		}
		l.held.Store(t)
		return nil
	})
	return errors.Join(err, verdict)
}

func (t *tenure) lock(ctx context.Context, name string, seconds int) (got bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, keepAliveTimeout)
	defer cancel()
	if seconds == 0 {
		if _, err := t.conn.ExecContext(ctx, fmt.Sprint("SET SESSION wait_timeout = ", sessionTimeoutSeconds)); err != nil {
			return false, err
		}
	}
	err = t.conn.QueryRowContext(ctx, "SELECT GET_LOCK(?, ?) <=> 1, CONNECTION_ID()", name, seconds).Scan(&got, &t.session)
	return got, err
}

func (l *Lease) claim(ctx context.Context, t *tenure) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := Migrate(ctx, l.server.DB); err != nil {
		return err
	}
	_, err := t.conn.ExecContext(ctx, `INSERT INTO invalidator.checkpoints (name, epoch, leader) VALUES (?, 1, ?)
		ON DUPLICATE KEY UPDATE epoch = epoch + 1, leader = ?`, l.name, l.holder, l.holder)
	if err != nil {
		return fmt.Errorf("claim the checkpoint: %w", err)
	}
	return t.conn.QueryRowContext(ctx, "SELECT epoch FROM invalidator.checkpoints WHERE name = ?", l.name).Scan(&t.epoch)
}

// Keep holds the lease until ctx ends, or returns ErrDeposed. While the state
// database is away nobody else can lead either, so the leader carries on and
// takes the lease again.
func (l *Lease) Keep(ctx context.Context) error {
	ticker := time.NewTicker(keepAliveInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
		}
		t := l.held.Load()
		// Cancelling a ping would close the session before the last save.
		ping, cancel := context.WithTimeout(context.WithoutCancel(ctx), keepAliveTimeout)
		err := t.conn.PingContext(ping)
		cancel()
		if err == nil && !t.refused.Load() {
			continue
		}
		l.Release()
		if err := l.take(ctx, func() error { return l.checkStillNamed(ctx) }); err != nil {
			return err
		}
	}
}

// checkStillNamed tells a rival's lock from that of our own session, which the server has yet to end.
func (l *Lease) checkStillNamed(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, keepAliveTimeout)
	defer cancel()
	if status, err := l.Status(ctx); err == nil && status.Leader != "" && status.Leader != l.holder {
		return ErrDeposed
	}
	return nil
}

// Release lets a standby take over at once.
func (l *Lease) Release() {
	if t := l.held.Swap(nil); t != nil {
		mysqlconn.Discard(t.conn)
	}
}

// Tenure changes whenever the lease had to be taken again, after which the
// stored checkpoint may be an older one.
func (l *Lease) Tenure() uint64 {
	if t := l.held.Load(); t != nil {
		return t.session
	}
	return 0
}

// Placer stores a Resume's attachments.
type Placer func(*canal.Resume) Place

// Save stores the checkpoint that build makes, unless the lease was lost. It is for one goroutine.
func (l *Lease) Save(ctx context.Context, build func(Placer) Checkpoint) (Checkpoint, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	t := l.held.Load()
	if t == nil {
		return Checkpoint{}, errNotHeld
	}
	if l.shelved != t {
		l.shelved, l.layouts, l.prepared = t, newShelf[canal.Layouts](l.Store, "layouts"), newShelf[canal.Prepared](l.Store, "prepared")
	}
	var err error
	checkpoint := build(func(resume *canal.Resume) Place {
		layouts, layoutsErr := l.layouts.put(ctx, resume.Layouts)
		prepared, preparedErr := l.prepared.put(ctx, resume.Prepared)
		err = errors.Join(err, layoutsErr, preparedErr)
		return Place{resume.Position, layouts, prepared}
	})
	if err == nil {
		err = l.write(ctx, t, checkpoint)
	}
	if err != nil {
		if errors.Is(err, errNotHeld) || isMissing(err) {
			t.refused.Store(true)
		}
		l.server.DropIdle()
		return checkpoint, l.server.NeedsGrant(err, Grant)
	}
	return checkpoint, errors.Join(l.layouts.prune(ctx), l.prepared.prune(ctx))
}

func (l *Lease) write(ctx context.Context, t *tenure, checkpoint Checkpoint) error {
	body, err := json.Marshal(checkpoint)
	if err != nil {
		return err
	}
	result, err := l.server.ExecContext(ctx, `UPDATE invalidator.checkpoints SET checkpoint = ?, saves = saves + 1
		WHERE name = ? AND epoch = ? AND IS_USED_LOCK(?) = ?`, body, l.name, t.epoch, l.lockName(), t.session)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); changed == 0 {
		return errors.Join(errNotHeld, err)
	}
	return nil
}
