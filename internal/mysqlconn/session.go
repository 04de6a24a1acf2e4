package mysqlconn

import (
	"context"
	"database/sql"
	"database/sql/driver"
)

// Session takes a connection for one caller's use. A server that accepts it and
// then says nothing is given up on as soon as one that does not accept it.
func (s *Server) Session(ctx context.Context) (*sql.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeout)
	defer cancel()
	conn, err := s.Conn(ctx)
	return conn, s.explain(err)
}

// ExecAll runs statements in order, up to the first that fails.
func ExecAll(ctx context.Context, conn *sql.Conn, statements ...string) error {
	for _, statement := range statements {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Discard closes a session, so that its settings and locks reach no other user of the pool.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // it returns that error
}
