// Package mysqlconn opens MySQL servers, and adds the fix to their refusals.
package mysqlconn

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/go-sql-driver/mysql"
	"go.uber.org/zap"
)

// Server is a connection pool, with the settings to open further connections.
type Server struct {
	*sql.DB
	Config *mysql.Config
}

// Open checks an address and makes its pool. It does not connect.
func Open(address string, log *zap.Logger) (*Server, error) {
	cfg, err := parseAddress(address)
	if err != nil {
		return nil, err
	}
	// An application's DSN may be pasted in, so undo what would change how results read.
	cfg.DBName, cfg.ParseTime, cfg.Loc, cfg.ClientFoundRows, cfg.ColumnsWithAlias = "", false, time.UTC, false, false
	if err := cfg.Apply(mysql.Charset("utf8mb4", "")); err != nil {
		return nil, err
	}
	if cfg.Params == nil {
		cfg.Params = map[string]string{}
	}
	cfg.Params["autocommit"] = "1"
	cfg.Timeout = cmp.Or(cfg.Timeout, 5*time.Second)
	cfg.ReadTimeout = cmp.Or(cfg.ReadTimeout, time.Minute)
	cfg.WriteTimeout = cmp.Or(cfg.WriteTimeout, time.Minute)
	if cfg.Logger, err = zap.NewStdLogAt(log.Named("mysql"), zap.DebugLevel); err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, fmt.Errorf("use the address: %w", err)
	}
	db := sql.OpenDB(connector)
	db.SetMaxIdleConns(3)
	// A pooled connection would otherwise outlive a failover behind the same address.
	db.SetConnMaxLifetime(5 * time.Second)
	return &Server{DB: db, Config: cfg}, nil
}

// String names the server without its credentials.
func (s *Server) String() string { return s.Config.Addr }

// Connect proves that the server can be reached and accepts the account.
func (s *Server) Connect(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, s.Config.Timeout)
	defer cancel()
	return s.explain(s.PingContext(ctx))
}

// DropIdle closes the pool's idle connections, which may lead to a server that
// is gone or no longer at this address.
func (s *Server) DropIdle() {
	s.SetMaxIdleConns(0)
	s.SetMaxIdleConns(3)
}
