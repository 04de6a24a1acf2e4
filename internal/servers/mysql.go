package servers

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"
)

// MySQL is a running MySQL or MariaDB server whose root has no password. Its
// binlog settings are its maker's, except that MariaDB logs, in ROW format.
type MySQL struct {
	Flavor Flavor
	Addr   string
	// DB connects as root and takes several statements at once. It stays usable
	// across Stop and Start.
	DB *sql.DB
	server
}

// StartMySQL starts an empty server. extraArgs come last, so they override the defaults.
func StartMySQL(dir string, f Flavor, extraArgs ...string) (*MySQL, error) {
	r, ok := databaseRecipes[f]
	if !ok {
		return nil, fmt.Errorf("unknown server %q; the choices are %v", f, Flavors)
	}
	p, err := r.find()
	if err != nil {
		return nil, err
	}
	return startMySQL(dir, f, p, extraArgs)
}

// StartAnyMySQL starts whichever supported server is on PATH, else one that can be installed.
func StartAnyMySQL(dir string, extraArgs ...string) (*MySQL, error) {
	for _, f := range Flavors {
		if p, ok := databaseRecipes[f].onPath(); ok {
			return startMySQL(dir, f, p, extraArgs)
		}
	}
	if p, ok := anyMySQL9.onPath(); ok {
		return startMySQL(dir, MySQL96, p, extraArgs)
	}
	m, err := StartMySQL(dir, MySQL84, extraArgs...)
	if !errors.Is(err, ErrUnavailable) {
		return m, err
	}
	m, mariaErr := StartMySQL(dir, MariaDB, extraArgs...)
	if mariaErr != nil {
		return nil, errors.Join(err, mariaErr)
	}
	return m, nil
}

func startMySQL(dir string, f Flavor, p program, extraArgs []string) (*MySQL, error) {
	dir, err := scratch(dir, string(f))
	if err != nil {
		return nil, err
	}
	data := filepath.Join(dir, "data")
	if err := newDataDir(data, f, p, extraArgs); err != nil {
		return nil, err
	}
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	args := append(commonArgs(f, p, data),
		"--bind-address=127.0.0.1",
		fmt.Sprint("--port=", portOf(addr)),
		fmt.Sprint("--server-id=", portOf(addr)),
		"--socket=server.sock", // relative, since a socket's path is limited to about 100 bytes
		"--pid-file="+filepath.Join(dir, "server.pid"),
		"--tmpdir="+dir,
		"--sync-binlog=0",
		// Unlike 0, this keeps the tables in step with the binlog across Kill.
		"--innodb-flush-log-at-trx-commit=2",
	)
	if f == MariaDB {
		args = append(args, "--log-bin=binlog", "--binlog-format=ROW")
	} else {
		args = append(args, "--mysqlx=OFF")
	}

	config := mysql.NewConfig()
	config.User, config.Net, config.Addr = "root", "tcp", addr
	config.MultiStatements = true
	config.Logger = &mysql.NopLogger{}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	m := &MySQL{Flavor: f, Addr: addr, DB: sql.OpenDB(connector)}
	m.server = server{program: p, args: slices.Concat(args, extraArgs), dir: dir, ready: m.answers}
	if err := m.Start(); err != nil {
		m.DB.Close()
		return nil, err
	}
	return m, nil
}

// commonArgs are the options of both initialising and running.
func commonArgs(f Flavor, p program, data string) []string {
	args := []string{
		"--no-defaults",
		"--basedir=" + p.prefix(),
		"--datadir=" + data,
		"--innodb-buffer-pool-size=64M",
		"--innodb-doublewrite=0",
		"--innodb-flush-method=nosync",
		"--innodb-use-native-aio=0", // the kernel's allowance runs out with many servers
	}
	if f == MariaDB {
		args = append(args, "--innodb-log-file-size=32M")
	} else {
		args = append(args, "--innodb-redo-log-capacity=32M")
	}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	return args
}

// answers takes a refusal for an answer: extra options can lock root out.
func (m *MySQL) answers() error {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	err := m.DB.PingContext(ctx)
	if _, refused := errors.AsType[*mysql.MySQLError](err); refused {
		return nil
	}
	return err
}

// URL returns root's address as mysql://root@host:port.
func (m *MySQL) URL() string { return "mysql://root@" + m.Addr }

// DSN returns root's address for go-sql-driver. A database name and parameters can be appended.
func (m *MySQL) DSN() string { return "root@tcp(" + m.Addr + ")/" }
