package cache

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// A link is frozen when no byte moves for silentTicks ticks in a row. Counting
// ticks, not time, keeps a stall of this process from looking like one of Redis.
const (
	tick        = 250 * time.Millisecond
	silentTicks = 8
)

// minPoolSize leaves room for the deletes of scans that each hold a connection.
const minPoolSize = 32

// client is a pool of connections to one address. It retries nothing.
type client struct {
	*redis.Client
	// dials tells a cursor's owner that the server may no longer be the same.
	dials atomic.Uint64
}

func newClient(options redis.Options, addr string) *client {
	c := &client{}
	tlsConfig := options.TLSConfig
	options.Addr = addr
	options.MaxRetries, options.DialerRetries, options.PipelinePoolSize = -1, 1, -1
	options.PoolSize, options.MaxActiveConns = max(options.PoolSize, minPoolSize), 0
	options.ReadTimeout, options.WriteTimeout = -2, -2 // patientConn sets the deadlines
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		c.dials.Add(1)
		conn, err := (&net.Dialer{Timeout: silentTicks * tick}).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		if tlsConfig != nil {
			return alertConn{tls.Client(patientConn{conn}, tlsConfig)}, nil
		}
		return patientConn{conn}, nil
	}
	c.Client = redis.NewClient(&options)
	return c
}

// alertConn explains a failed write. In TLS 1.3 a server refuses a client's
// certificate after the handshake, with an alert that only a read finds.
type alertConn struct{ net.Conn }

func (c alertConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil && !isTimeout(err) {
		if _, alert := c.Read(make([]byte, 1)); isAlert(alert) {
			err = alert
		}
	}
	return n, err
}

// patientConn times out on silence alone, however long a transfer takes.
type patientConn struct{ net.Conn }

func (c patientConn) Read(p []byte) (n int, err error) {
	for range silentTicks {
		if err := c.SetReadDeadline(time.Now().Add(tick)); err != nil {
			return 0, err
		}
		if n, err = c.Conn.Read(p); !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	return n, err
}

func (c patientConn) Write(p []byte) (written int, err error) {
	for silent := 0; silent < silentTicks; silent++ {
		if err := c.SetWriteDeadline(time.Now().Add(tick)); err != nil {
			return written, err
		}
		var n int
		n, err = c.Conn.Write(p[written:])
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
		if n > 0 {
			silent = -1
		}
	}
	return written, err
}
