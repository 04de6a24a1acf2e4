package canal

import (
	"context"
	"fmt"
	"strconv"

	"invalidator/internal/mysqlconn"
)

// Frontier says which transactions a SELECT on one server could see at some
// moment. The binlog runs ahead of that, even on the source.
type Frontier struct {
	// Point is in the source's log, and has the era in which it was probed.
	Point
	// Server is the server that answered, and is set even if the probe then failed.
	Server string
	GTIDs  GTIDs
	// Count says how many of the transactions counted by the probed mark's stream are visible.
	Count uint64
}

// Covers reports whether all that a mark of the frontier's era stands for was visible.
func (f Frontier) Covers(mark Mark) bool {
	if f.Era != mark.Era {
		return false
	}
	if !f.GTIDs.IsZero() && !mark.GTIDs.IsZero() {
		return f.GTIDs.contains(mark.GTIDs)
	}
	return !f.Before(mark.Point)
}

// Probe finds the frontier of the source or of a replica, without writing.
// read is the stream's mark, taken before the call.
func Probe(ctx context.Context, server *mysqlconn.Server, read Mark) (f Frontier, err error) {
	err = inSession(ctx, server, func(s session) error {
		isSource := s.identity == read.Server
		switch {
		case s.mariaDB && isSource:
			var commit Position
			commit, err = s.lastCommit(ctx)
			f.Point = commit.Point
		case s.mariaDB:
			f.GTIDs, err = s.gtids(ctx, "@@gtid_slave_pos")
		case !read.GTIDs.IsZero():
			f.GTIDs, err = s.gtids(ctx, "@@global.gtid_executed")
		case isSource:
			f, err = s.anonymousFrontier(ctx, read)
		default:
			f.Point, err = s.applied(ctx, read.Server)
		}
		f.Server = s.identity
		return err
	})
	f.Era = read.Era
	return f, err
}

// anonymousFrontier serves MySQL without GTIDs, which counts a transaction as
// ongoing from before it is logged until it is visible. If none is, the whole
// log is visible. If n are, commits being in log order, all but the last n read are.
func (s session) anonymousFrontier(ctx context.Context, read Mark) (Frontier, error) {
	const counter = "Ongoing_anonymous_transaction_count"
	end, err := s.end(ctx)
	if err != nil {
		return Frontier{}, err
	}
	status, err := s.status(ctx, counter)
	if err != nil {
		return Frontier{}, err
	}
	ongoing, err := strconv.ParseUint(status[counter], 10, 64)
	if err != nil {
		return Frontier{}, fmt.Errorf("read %s: %w", counter, err)
	}
	if ongoing == 0 {
		return Frontier{Point: end.Point}, nil
	}
	return Frontier{Count: read.Count - min(ongoing, read.Count)}, nil
}

// applied returns how far a replica has applied the source's log.
func (s session) applied(ctx context.Context, source string) (Point, error) {
	channels, err := s.show(ctx, "SHOW REPLICA STATUS", "SHOW SLAVE STATUS")
	if err != nil {
		return Point{}, err
	}
	for _, channel := range channels {
		if channel["Source_UUID"]+channel["Master_UUID"] == source {
			applied, err := s.position(
				channel["Relay_Source_Log_File"]+channel["Relay_Master_Log_File"],
				channel["Exec_Source_Log_Pos"]+channel["Exec_Master_Log_Pos"])
			return applied.Point, err
		}
	}
	return Point{}, fmt.Errorf("MySQL at %s is neither the source nor, as it must be without GTIDs, its direct replica", s.server)
}
