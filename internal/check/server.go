package check

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	gomysql "github.com/go-mysql-org/go-mysql/mysql"

	"invalidator/canal"
	"invalidator/canal/schema"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/state"
	"invalidator/mapping"
)

// leastRetention lets a daemon be down overnight.
const leastRetention = 24 * time.Hour

// checkSource takes nil for rules and for a checkpoint that are not to be had.
func (c *checker) checkSource(ctx context.Context, rules *mapping.Rules, checkpoint *state.Checkpoint) {
	usable := !c.failed("binlog", canal.Check(ctx, c.Source))
	end, err := canal.End(ctx, c.Source)
	if err != nil && !usable || c.failed("binlog", err) {
		return
	}
	// Only opening the log shows that the account may.
	if _, err := canal.Holds(ctx, c.Source, end); !c.failed("grants", err) && usable {
		c.ok("binlog", "MySQL at %s logs rows, and the account can read them", c.Source)
		c.checkCheckpoint(ctx, checkpoint)
	}
	c.checkSettings(ctx)
	if rules != nil {
		c.checkFilters(ctx, rules)
	}
	for _, replica := range c.Replicas {
		c.checkReplica(ctx, replica, end)
	}
}

func (c *checker) checkCheckpoint(ctx context.Context, checkpoint *state.Checkpoint) {
	if checkpoint == nil {
		return
	}
	if held, err := canal.Holds(ctx, c.Source, checkpoint.Resume.Position); !c.failed("binlog", err) && !held {
		c.add(Warning, "retention", "start the daemon, which then sweeps; keep binlogs for longer than it is ever down",
			"the binlog no longer goes on from the checkpoint %s", checkpoint.Resume.Position)
	}
}

func (c *checker) checkSettings(ctx context.Context) {
	settings, err := variables(ctx, c.Source, "binlog_row_image", "binlog_expire_logs_seconds", "log_slave_updates", "log_replica_updates")
	if c.failed("server", err) {
		return
	}
	if image := settings["binlog_row_image"]; !strings.HasPrefix(image, "FULL") {
		c.add(Warning, "binlog", "set binlog_row_image=FULL",
			"binlog_row_image=%s leaves columns out of the binlog, so keys made from them are swept and not deleted exactly", image)
	}
	seconds, _ := strconv.Atoi(settings["binlog_expire_logs_seconds"]) // 0 is for ever
	if kept := time.Duration(seconds) * time.Second; kept > 0 && kept < leastRetention {
		c.add(Warning, "retention", fmt.Sprintf("set binlog_expire_logs_seconds to %.0f or more", leastRetention.Seconds()),
			"binlogs are kept for only %v; a daemon that is down for longer must sweep every rule", kept)
	}
	if settings["log_slave_updates"] == "ON" || settings["log_replica_updates"] == "ON" {
		return
	}
	if configured, _, err := replication(ctx, c.Source); !c.failed("server", err) && configured {
		c.add(Error, "binlog", "start it with log_replica_updates (log_slave_updates on MariaDB), or give --mysql the primary",
			"MySQL at %s is a replica that does not log what it applies, so the primary's changes are never seen", c.Source)
	}
}

func (c *checker) checkFilters(ctx context.Context, rules *mapping.Rules) {
	status, err := mysqlconn.Records(ctx, c.Source, "SHOW BINARY LOG STATUS")
	if mysqlconn.Code(err) == gomysql.ER_PARSE_ERROR {
		status, err = mysqlconn.Records(ctx, c.Source, "SHOW MASTER STATUS")
	}
	if c.failed("binlog", err) || len(status) == 0 {
		return
	}
	databases, err := mysqlconn.Records(ctx, c.Source, "SHOW DATABASES")
	if c.failed("server", err) {
		return
	}
	only, ignored := status[0]["Binlog_Do_DB"], status[0]["Binlog_Ignore_DB"]
	for _, record := range databases {
		switch name := record["Database"]; {
		case !rules.WatchesDatabase(name):
		case only != "" && !slices.Contains(strings.Split(only, ","), name):
			c.add(Error, "binlog", "add it to binlog-do-db, and restart the server", "binlog-do-db leaves the database %s out of the binlog", name)
		case only == "" && slices.Contains(strings.Split(ignored, ","), name):
			c.add(Error, "binlog", "take it out of binlog-ignore-db, and restart the server", "binlog-ignore-db leaves the database %s out of the binlog", name)
		}
	}
}

func (c *checker) checkReplica(ctx context.Context, replica *mysqlconn.Server, end canal.Position) {
	_, err := canal.Probe(ctx, replica, canal.Mark{Point: end.Point, Server: end.Server, GTIDs: end.GTIDs})
	if c.failed("replica", err) {
		return
	}
	switch _, running, err := replication(ctx, replica); {
	case c.failed("replica", err):
	case running:
		c.ok("replica", "%s is replicating", replica)
	default:
		c.add(Warning, "replica", "start its replication, or take it out of --replica",
			"%s is not replicating, and second deletes wait for it", replica)
	}
}

// replication reports whether a server is set up as a replica, and is applying changes.
func replication(ctx context.Context, server *mysqlconn.Server) (configured, running bool, err error) {
	settings, err := schema.Inspect(ctx, server.DB)
	if err != nil {
		return false, false, err
	}
	if settings.MariaDB { // where SHOW REPLICA STATUS takes a further grant
		err = server.QueryRowContext(ctx, `SELECT @@gtid_slave_pos <> '' AND @@read_only OR VARIABLE_VALUE > 0, VARIABLE_VALUE > 0
			FROM information_schema.GLOBAL_STATUS WHERE VARIABLE_NAME = 'SLAVES_RUNNING'`).Scan(&configured, &running)
		return configured, running, err
	}
	channels, err := mysqlconn.Records(ctx, server, "SHOW REPLICA STATUS")
	return len(channels) > 0, slices.ContainsFunc(channels, func(channel map[string]string) bool {
		return channel["Replica_IO_Running"] == "Yes" && channel["Replica_SQL_Running"] == "Yes"
	}), server.NeedsGrant(err, "REPLICATION CLIENT ON *.*")
}

// variables reads those of the global settings that the server has.
func variables(ctx context.Context, server *mysqlconn.Server, names ...string) (map[string]string, error) {
	records, err := mysqlconn.Records(ctx, server, "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('"+strings.Join(names, "', '")+"')")
	values := map[string]string{}
	for _, record := range records {
		values[record["Variable_name"]] = record["Value"]
	}
	return values, err
}
