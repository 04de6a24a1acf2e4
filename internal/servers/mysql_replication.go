package servers

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"invalidator/internal/mysqlconn"
)

// BinlogPosition returns the end of the binlog: the number that its file's name
// ends in, and the offset in that file.
func (m *MySQL) BinlogPosition() (file, offset uint64, err error) {
	query := "SHOW BINARY LOG STATUS"
	if m.Flavor == MySQL80 || m.Flavor == MariaDB {
		query = "SHOW MASTER STATUS"
	}
	row, err := m.firstRow(query)
	if err != nil {
		return 0, 0, err
	}
	name := row["File"]
	file, fileErr := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, 64)
	offset, offsetErr := strconv.ParseUint(row["Position"], 10, 64)
	return file, offset, errors.Join(fileErr, offsetErr)
}

// ReplicateFrom makes m a replica of primary and returns once it is connected.
// With GTIDs it fetches what it lacks; without, the primary's whole binlog.
func (m *MySQL) ReplicateFrom(primary *MySQL) error {
	change, err := m.changeSource(primary)
	if err != nil {
		return err
	}
	if _, err := m.DB.Exec("STOP REPLICA; " + change + "; START REPLICA"); err != nil {
		return fmt.Errorf("start replication: %w", err)
	}
	return poll(startTimeout, func() error {
		status, err := m.firstRow("SHOW REPLICA STATUS")
		if err != nil {
			return err
		}
		if status["Replica_IO_Running"] != "Yes" && status["Slave_IO_Running"] != "Yes" {
			return fmt.Errorf("replica is not connected: %s", status["Last_IO_Error"])
		}
		return nil
	})
}

func (m *MySQL) changeSource(primary *MySQL) (string, error) {
	if m.Flavor == MariaDB {
		return fmt.Sprintf("CHANGE MASTER TO MASTER_HOST='127.0.0.1', MASTER_PORT=%d, MASTER_USER='root', "+
			"MASTER_CONNECT_RETRY=1, MASTER_USE_GTID=current_pos", portOf(primary.Addr)), nil
	}
	var autoPosition int
	if err := primary.DB.QueryRow("SELECT @@gtid_mode = 'ON'").Scan(&autoPosition); err != nil {
		return "", fmt.Errorf("read the primary's GTID mode: %w", err)
	}
	return fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST='127.0.0.1', SOURCE_PORT=%d, SOURCE_USER='root', "+
		"SOURCE_CONNECT_RETRY=1, SOURCE_RETRY_COUNT=86400, SOURCE_AUTO_POSITION=%d",
		portOf(primary.Addr), autoPosition), nil
}

func (m *MySQL) firstRow(query string) (map[string]string, error) {
	records, err := mysqlconn.Records(context.Background(), m.DB, query)
	if len(records) == 0 {
		return nil, fmt.Errorf("%s: %w", query, cmp.Or(err, sql.ErrNoRows))
	}
	return records[0], err
}
