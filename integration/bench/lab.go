package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/redis/go-redis/v9"

	"invalidator/internal/servers"
)

// With these a backlog is quick to write. They do not bear on reading it.
var quickWrites = []string{
	"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-doublewrite=0",
	"--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G",
}

// lab is a fresh pair of servers with the benchmark's empty tables.
type lab struct {
	*bench
	mysql *servers.MySQL
	redis *servers.Redis
	table table
	dir   string

	// A variant changes these in its copy of the lab.
	rules, redisURL string
	daemonArgs      []string
	cluster         *servers.Cluster // takes the place of redis
	tagged          bool             // each row has a tag that lists its first key
	sparse          bool             // only the first and last row of each thousand are cached
}

// inLab runs work on servers of its own, and then removes them.
func (b *bench) inLab(ctx context.Context, work func(*lab) error, mysqlArgs ...string) (err error) {
	l := &lab{bench: b, table: drawTable(b.Seed), rules: rule(watched, idTemplate, skuTemplate)}
	if l.dir, err = os.MkdirTemp(b.dir, "lab-"); err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	if l.mysql, err = servers.StartMySQL(l.dir, b.Flavor, slices.Concat(quickWrites, mysqlArgs)...); err != nil {
		return err
	}
	defer l.mysql.Kill()
	defer l.mysql.DB.Close()
	if l.redis, err = servers.StartRedis(l.dir, "--enable-debug-command", "local"); err != nil {
		return err
	}
	defer l.redis.Kill()
	defer l.redis.Client.Close()
	l.redisURL = l.redis.URL()
	if err := l.exec(ctx, l.table.create()); err != nil {
		return err
	}
	return work(l)
}

func (l *lab) exec(ctx context.Context, statements string) error {
	if _, err := l.mysql.DB.ExecContext(ctx, statements); err != nil {
		return fmt.Errorf("%.80s: %w", statements, err)
	}
	return nil
}

// load fills a table without logging it.
func (l *lab) load(ctx context.Context, name string, rows int) error {
	return l.exec(ctx, "SET sql_log_bin=0;"+l.table.insert(name, rows)+"; SET sql_log_bin=1")
}

// createTables adds small, empty tables, numbered from 0 after the prefix.
func (l *lab) createTables(ctx context.Context, prefix string, count int) error {
	for i := range count {
		if err := l.exec(ctx, fmt.Sprintf("CREATE TABLE %s%d(id BIGINT UNSIGNED PRIMARY KEY, sku VARCHAR(32) NOT NULL UNIQUE)", prefix, i)); err != nil {
			return err
		}
	}
	return nil
}

// position returns the end of the binlog.
func (l *lab) position(ctx context.Context) (mysql.Position, error) {
	var base string
	file, offset, err := l.mysql.BinlogPosition()
	err = errors.Join(err, l.mysql.DB.QueryRowContext(ctx, "SELECT @@log_bin_basename").Scan(&base))
	return mysql.Position{Name: fmt.Sprintf("%s.%06d", filepath.Base(base), file), Pos: uint32(offset)}, err
}

func (l *lab) client() redis.Cmdable {
	if l.cluster != nil {
		return l.cluster.Client
	}
	return l.redis.Client
}

func (l *lab) shards() []*servers.Redis {
	if l.cluster != nil {
		return l.cluster.Nodes
	}
	return []*servers.Redis{l.redis}
}

// cache stores both keys of the rows up to that id, and of the bystander.
func (l *lab) cache(ctx context.Context, rows int) error {
	const batch, value = 5000, "a cached copy of the row"
	for first := bystander; first <= rows; first += batch {
		_, err := l.client().Pipelined(ctx, func(p redis.Pipeliner) error {
			for id := first; id < min(first+batch, rows+1); id++ {
				if l.sparse && id%bulkSize > 1 {
					continue
				}
				p.Set(ctx, idKey(id), value, 0)
				p.Set(ctx, skuKey(id), value, 0)
				if l.tagged && id != bystander {
					p.SAdd(ctx, tagKey(id), idKey(id))
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("fill Redis: %w", err)
		}
	}
	return nil
}

// gone reports whether a key is absent.
func (l *lab) gone(ctx context.Context, key string) (bool, error) {
	n, err := l.client().Exists(ctx, key).Result()
	return n == 0, err
}

// allGone reports whether the bystander's keys are the only cached ones left.
func (l *lab) allGone(ctx context.Context) (bool, error) {
	const fewEnoughToList = 1000
	var keys []string
	for _, shard := range l.shards() {
		if size, err := shard.Client.DBSize(ctx).Result(); err != nil || size > fewEnoughToList {
			return false, err
		}
		some, err := shard.Client.Keys(ctx, keyPrefix+"*").Result()
		if err != nil {
			return false, err
		}
		keys = append(keys, some...)
	}
	if !slices.Contains(keys, idKey(bystander)) {
		return false, errors.New("the key of an unchanged row was deleted")
	}
	return len(keys) == 2, nil
}
