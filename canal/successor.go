package canal

import (
	"context"
	"fmt"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"
)

// moveByGTID returns the transactions that a successor need not send.
func (s *Stream) moveByGTID(ctx context.Context, server session) (gomysql.GTIDSet, error) {
	read := s.now.Position
	if read.Anonymous || read.GTIDs.IsZero() {
		return nil, fmt.Errorf("%w: another server is at the address, and there are no GTIDs to go on from", errGone)
	}
	start, err := server.commonGround(ctx, read)
	if err != nil {
		return nil, err
	}
	if start.IsZero() {
		return nil, fmt.Errorf("%w: another server is at the address, and its log does not follow on from %s", errGone, read.Changed)
	}
	s.now.Position = Position{Point: Point{Era: s.nextEra()}, Server: server.identity, GTIDs: start, Changed: read.Changed}
	s.lastTransaction = s.now.Point
	return start.set, nil
}

// commonGround returns transactions that we have read and the server has too,
// with every watched one among them, or none if it lacks some.
func (s session) commonGround(ctx context.Context, read Position) (GTIDs, error) {
	executed, fallback, complete := "@@global.gtid_executed", read.Changed, "@@gtid_mode = 'ON'"
	if s.mariaDB {
		executed, complete = "@@gtid_current_pos", "@@log_slave_updates"
	}
	has, err := s.gtids(ctx, executed)
	if err != nil || !has.contains(read.Changed) {
		return GTIDs{}, err
	}
	logsAll, err := s.value(ctx, complete)
	if err != nil {
		return GTIDs{}, err
	}
	if s.mariaDB {
		// A MariaDB replica can always serve from the point where it stopped
		// applying, though by default it has logged nothing before that.
		applied, err := s.gtids(ctx, "@@gtid_slave_pos")
		if err != nil || !applied.IsZero() && applied.contains(read.Changed) && read.GTIDs.contains(applied) {
			return applied, err
		}
		fallback = GTIDs{}
	}
	switch {
	case logsAll != "1":
		return GTIDs{}, nil
	case has.contains(read.GTIDs):
		return read.GTIDs, nil
	case read.GTIDs.contains(fallback):
		return fallback, nil
	}
	return GTIDs{}, nil
}
