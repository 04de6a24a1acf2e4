package servers_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"invalidator/internal/servers/serverstest"
)

// greeter answers every byte with its name.
func greeter(t *testing.T, name byte) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				for err := error(nil); err == nil; {
					if _, err = conn.Read(make([]byte, 1)); err == nil {
						_, err = conn.Write([]byte{name})
					}
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestProxy(t *testing.T) {
	p := serverstest.Proxy(t, greeter(t, 'a'))
	dial := func() net.Conn {
		conn, err := net.Dial("tcp", p.Addr)
		check(t, err)
		t.Cleanup(func() { conn.Close() })
		return conn
	}
	ask := func(conn net.Conn) {
		_, err := conn.Write([]byte("?"))
		check(t, err)
	}
	expect := func(conn net.Conn, within time.Duration, want byte, wantErr error) {
		t.Helper()
		check(t, conn.SetReadDeadline(time.Now().Add(within)))
		got := make([]byte, 1)
		if _, err := conn.Read(got); got[0] != want || !errors.Is(err, wantErr) {
			t.Fatalf("read %q, %v; want %q, %v", got[0], err, want, wantErr)
		}
	}

	conn := dial()
	ask(conn)
	expect(conn, patience, 'a', nil)

	p.Freeze()
	ask(conn)
	expect(conn, 50*time.Millisecond, 0, os.ErrDeadlineExceeded)
	p.Restore()
	expect(conn, patience, 'a', nil)

	p.Retarget(greeter(t, 'b'))
	expect(conn, patience, 0, io.EOF)
	conn = dial()
	ask(conn)
	expect(conn, patience, 'b', nil)

	p.Cut()
	expect(conn, patience, 0, io.EOF)
	if _, err := net.Dial("tcp", p.Addr); err == nil {
		t.Error("a cut proxy accepted a connection")
	}
	p.Restore()
	conn = dial()
	ask(conn)
	expect(conn, patience, 'b', nil)
}
