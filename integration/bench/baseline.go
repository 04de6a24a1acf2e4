package main

import (
	"context"
	"log/slog"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/canal"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

const (
	referenceServerID = 4242
	baselineBatch     = 1000
)

// reference holds the flags of both reference consumers.
type reference struct {
	MySQL   string `name:"mysql" required:""`
	Redis   string `required:""`
	Cluster bool
	MariaDB bool   `name:"mariadb"`
	File    string `required:""`
	Offset  uint32 `required:""`
}

func (r reference) flavor() string {
	if r.MariaDB {
		return mysql.MariaDBFlavor
	}
	return mysql.MySQLFlavor
}

// baseline is the invalidator that a careful user of go-mysql's canal package
// would write. It deletes once and keeps no checkpoint.
type baseline struct{ reference }

// Run deletes keys until ctx ends.
func (b *baseline) Run(ctx context.Context) error {
	config := canal.NewDefaultConfig()
	config.Addr, config.User, config.Flavor, config.ServerID = b.MySQL, "root", b.flavor(), referenceServerID
	config.Charset = "utf8mb4"
	config.Dump.ExecutionPath = ""
	config.IncludeTableRegex = []string{"^" + regexp.QuoteMeta(watched) + "$"}
	config.Logger = slog.New(slog.DiscardHandler)
	reader, err := canal.NewCanal(config)
	if err != nil {
		return err
	}
	group, running := errgroup.WithContext(ctx)
	keys := make(chan []string, 4*baselineBatch)
	reader.SetEventHandler(&keyMaker{keys: keys, stop: running.Done()})
	context.AfterFunc(running, reader.Close)
	group.Go(func() error { return reader.RunFrom(mysql.Position{Name: b.File, Pos: b.Offset}) })
	group.Go(func() error { return unlink(running, b.sender(running), keys) })
	if err := group.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}

// sender returns what deletes a batch. A cluster takes no UNLINK that spans slots, so it gets a pipeline.
func (b *baseline) sender(ctx context.Context) func(keys []string) error {
	if !b.Cluster {
		client := redis.NewClient(&redis.Options{Addr: b.Redis})
		return func(keys []string) error { return client.Unlink(ctx, keys...).Err() }
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{b.Redis}})
	return func(keys []string) error {
		pipe := client.Pipeline()
		for _, key := range keys {
			pipe.Unlink(ctx, key)
		}
		_, err := pipe.Exec(ctx)
		return err
	}
}

type keyMaker struct {
	canal.DummyEventHandler
	keys chan<- []string
	stop <-chan struct{}
}

// OnRow sends an event's keys together, and those that an update left alone only once.
func (k *keyMaker) OnRow(e *canal.RowsEvent) error {
	id, sku := e.Table.FindColumn("id"), e.Table.FindColumn("sku")
	keys := make([]string, 0, 2*len(e.Rows))
	for i, row := range e.Rows {
		after := e.Action == canal.UpdateAction && i%2 == 1
		if !after || row[id] != e.Rows[i-1][id] {
			keys = append(keys, keyPrefix+strconv.FormatUint(row[id].(uint64), 10))
		}
		if !after || row[sku] != e.Rows[i-1][sku] {
			keys = append(keys, skuPrefix+row[sku].(string))
		}
	}
	select {
	case k.keys <- keys:
	case <-k.stop:
	}
	return nil
}

// unlink never waits for a batch to fill.
func unlink(ctx context.Context, send func([]string) error, keys <-chan []string) error {
	var waiting []string
	for {
		if len(waiting) == 0 {
			select {
			case waiting = <-keys:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		for len(waiting) < baselineBatch && len(keys) > 0 {
			waiting = append(waiting, <-keys...)
		}
		n := min(len(waiting), baselineBatch)
		if err := send(waiting[:n]); err != nil {
			return err
		}
		waiting = slices.Delete(waiting, 0, n)
	}
}
