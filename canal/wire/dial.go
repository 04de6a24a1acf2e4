// Package wire delivers a server's binlog events without copying them.
// go-mysql opens the session and asks for the log; the packets that follow are
// framed here, in place, because the library allocates several times for each.
package wire

import (
	"bufio"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	gomysql "github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/go-sql-driver/mysql"
)

const (
	heartbeat = time.Second
	// A link that stays silent for this many heartbeats is taken for dead.
	silence    = 6 * heartbeat
	bufferSize = 256 << 10
)

// Request says which log is wanted, and from where.
type Request struct {
	MariaDB bool
	// File and Offset are the start unless GTIDs, the transactions to skip, is set.
	File   string
	Offset uint32
	GTIDs  gomysql.GTIDSet
	// Accept sees the session before the log is requested, and may refuse it.
	Accept func(*client.Conn) error
}

var errHandOver = errors.New("the stream has begun")

// Dial opens the log. The connection is closed when ctx ends.
func Dial(ctx context.Context, server *mysql.Config, request Request) (*Conn, error) {
	c := &Conn{}
	err := c.open(ctx, server, request)
	if err == nil {
		return c, nil
	}
	c.Close()
	if server.AllowFallbackToPlaintext && server.TLS != nil && strings.Contains(err.Error(), "does not support TLS") {
		plain := server.Clone()
		plain.TLS = nil
		return Dial(ctx, plain, request)
	}
	return nil, err
}

func (c *Conn) open(ctx context.Context, server *mysql.Config, request Request) error {
	flavor := gomysql.MySQLFlavor
	if request.MariaDB {
		flavor = gomysql.MariaDBFlavor
	}
	c.syncer = replication.NewBinlogSyncer(replication.BinlogSyncerConfig{
		// The server drops one of two readers that share an ID.
		ServerID: 1<<31 | rand.Uint32(),
		Flavor:   flavor, Host: server.Addr, User: server.User, Password: server.Passwd, TLSConfig: server.TLS,
		HeartbeatPeriod: heartbeat, DisableRetrySync: true, EventCacheCount: 1,
		Logger: slog.New(slog.DiscardHandler),
		Dialer: func(_ context.Context, _, _ string) (net.Conn, error) { return c.dialOnce(ctx, server) },
		Option: func(session *client.Conn) error {
			c.session, c.in = session, bufio.NewReaderSize(watchful{session.Conn.Conn}, bufferSize)
			session.Conn = packet.NewTLSConn(buffered{session.Conn.Conn, c.in}) // the library's unbuffered kind
			if err := request.Accept(session); err != nil {
				return err
			}
			return growServerBuffer(session)
		},
		SynchronousEventHandler: handOver{c},
	})
	var events *replication.BinlogStreamer
	var err error
	if request.GTIDs != nil {
		events, err = c.syncer.StartSyncGTID(request.GTIDs)
	} else {
		events, err = c.syncer.StartSync(gomysql.Position{Name: request.File, Pos: request.Offset})
	}
	if err != nil {
		return err
	}
	if _, err := events.GetEvent(ctx); !errors.Is(err, errHandOver) {
		return err
	}
	return nil
}

// growServerBuffer has the server send a backlog in large writes, which is much of
// its cost. A session's one buffer starts at 16 KiB and grows to fit a statement.
// The server strips the padding before it logs one.
func growServerBuffer(session *client.Conn) error {
	result, err := session.Execute("SELECT @@max_allowed_packet")
	if err != nil {
		return err
	}
	allowed, err := result.GetInt(0, 0)
	if err == nil {
		_, err = session.Execute("DO 0" + strings.Repeat(" ", int(min(bufferSize, allowed/2))))
	}
	return err
}

// dialOnce refuses the second connection, over which the library's Close would
// KILL a connection ID that may be someone else's by then.
func (c *Conn) dialOnce(ctx context.Context, server *mysql.Config) (net.Conn, error) {
	if c.hangUp != nil {
		return nil, net.ErrClosed
	}
	socket, err := (&net.Dialer{Timeout: server.Timeout}).DialContext(ctx, server.Net, server.Addr)
	if err != nil {
		return nil, err
	}
	release := context.AfterFunc(ctx, func() { socket.Close() })
	c.hangUp = func() { release(); socket.Close() }
	return socket, socket.SetReadDeadline(time.Now().Add(silence))
}

// Close ends the session.
func (c *Conn) Close() {
	if c.hangUp != nil {
		c.hangUp()
	}
	c.syncer.Close()
	c.payload.close()
}

// handOver stops the library's reading at the first event, which names the file.
type handOver struct{ *Conn }

func (h handOver) HandleEvent(event *replication.BinlogEvent) error {
	h.first = event.RawData
	return errHandOver
}

// watchful fails a read that brings nothing for too long.
type watchful struct{ net.Conn }

func (w watchful) Read(p []byte) (int, error) {
	if err := w.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return w.Conn.Read(p)
}

// buffered has the library read through our buffer, so that no byte is stranded in its own.
type buffered struct {
	net.Conn
	in *bufio.Reader
}

func (b buffered) Read(p []byte) (int, error) { return b.in.Read(p) }
