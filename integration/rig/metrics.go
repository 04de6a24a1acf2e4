package rig

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"invalidator/internal/servers"
)

// Metric returns the sum of the samples with that name, or 0 if there are none.
// Each label, written as `rule="product"`, narrows the samples.
func (d *Daemon) Metric(name string, labels ...string) float64 {
	d.rig.t.Helper()
	page, err := d.Get("/metrics")
	check(d.rig.t, "scrape the daemon", err)
	total, _ := sum(page, name, labels...)
	return total
}

// Settle waits until the daemon has read all that is now in the binlog and has
// nothing left to do about it.
func (d *Daemon) Settle() {
	d.rig.t.Helper()
	d.SettleOn(d.rig.MySQL)
}

// SettleOn is Settle for a daemon that reads another server than the rig's, as after a failover.
func (d *Daemon) SettleOn(source *servers.MySQL) {
	d.rig.t.Helper()
	file, offset, err := source.BinlogPosition()
	check(d.rig.t, "read the binlog position", err)
	d.await("settle", func() error {
		page, err := d.Get("/metrics")
		if err != nil {
			return err
		}
		return settled(page, float64(file), float64(offset))
	})
}

// settled judges one scrape, in which the daemon counts what is pending after it
// takes its position. Two scrapes could miss work that began between them.
func settled(page string, file, offset float64) error {
	readFile, hasFile := sum(page, "invalidator_read_file")
	readOffset, hasOffset := sum(page, "invalidator_read_offset")
	pending, hasPending := sum(page, "invalidator_pending")
	switch {
	case !hasFile || !hasOffset || !hasPending:
		return errors.New("/metrics lacks the read position or invalidator_pending")
	case readFile < file || readFile == file && readOffset < offset:
		return fmt.Errorf("it has read to %.0f:%.0f of %.0f:%.0f", readFile, readOffset, file, offset)
	case pending != 0:
		return fmt.Errorf("invalidator_pending is %v", pending)
	}
	return nil
}

// sum goes by sample names, so that a histogram's _count and _bucket can be read too.
func sum(page, name string, labels ...string) (total float64, found bool) {
	for line := range strings.SplitSeq(page, "\n") {
		rest, ok := strings.CutPrefix(line, name)
		if !ok || strings.IndexAny(rest, "{ ") != 0 {
			continue
		}
		lacks := func(label string) bool {
			return !strings.Contains(rest, "{"+label) && !strings.Contains(rest, ","+label)
		}
		value, err := strconv.ParseFloat(rest[strings.LastIndexByte(rest, ' ')+1:], 64)
		if err == nil && !slices.ContainsFunc(labels, lacks) {
			total, found = total+value, true
		}
	}
	return total, found
}
