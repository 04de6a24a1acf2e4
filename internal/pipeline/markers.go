package pipeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/internal/cache"
	"invalidator/internal/state"
)

const (
	markerVersion = 1
	// Shards are looked at this often, and more often while there is work.
	markerInterval     = time.Second
	busyMarkerInterval = 250 * time.Millisecond
	// lettersGrace is how long after an outage dead letters may be its doing.
	lettersGrace = 30 * time.Second
)

// marker is kept on each shard, so that it goes back in time with the shard's keys.
type marker struct {
	Version int `json:"version"`
	// Applied has only finished deletes behind it.
	Applied state.Place `json:"applied"`
	// Read is how far the stream had got, which shows when the source goes back in time instead.
	Read canal.Position `json:"read"`
}

// markers notices that a cache or the source has returned to an older state.
type markers struct {
	*lane
	// resumedAt is where this term's stream began.
	resumedAt canal.Point
	// written has what each shard's marker says was applied, for the shards seen in this term.
	written map[string]canal.Point
	// compared says that the first markers found have been compared with the source.
	compared bool
}

func (m *markers) run(ctx context.Context) error {
	for {
		if err := m.ledger.pause(ctx, busyMarkerInterval, markerInterval); err != nil {
			return err
		}
		if err := m.check(ctx); err != nil {
			m.Log.Debug("cannot check the markers in Redis", zap.String("cache", m.name), zap.Error(err))
		}
	}
}

func (m *markers) check(ctx context.Context) error {
	shards, err := m.cache.Shards(ctx, m.Name)
	if len(shards) == 0 {
		return err
	}
	known, written := m.ledger.shardsOf(m.name), map[string]canal.Point{}
	var current []string
	for _, shard := range shards {
		var found *marker
		if json.Unmarshal(shard.Marker, &found) != nil || found == nil || found.Version != markerVersion {
			found = nil
		}
		if err := m.compareWithSource(ctx, found); err != nil {
			return err
		}
		m.compareWithPast(ctx, shard, found, known)
		applied, markErr := m.mark(ctx, shard, found)
		current, written[shard.ID], err = append(current, shard.ID), applied, errors.Join(err, markErr)
		m.written[shard.ID] = applied
	}
	if m.cache.Health().Degraded {
		current = append(current, known...)
	} else {
		m.written = written
	}
	m.compared = true
	slices.Sort(current)
	m.ledger.setShards(m.name, slices.Compact(current))
	return err
}

// compareWithSource sweeps if an earlier leader read transactions that the source
// no longer has: readers may have cached their rows.
func (m *markers) compareWithSource(ctx context.Context, found *marker) error {
	if found == nil || m.compared || !m.resumedAt.Before(found.Read.Point) || m.ledger.reading().gapped {
		return nil
	}
	held, err := canal.Holds(ctx, m.Source, found.Read)
	if err == nil && !held {
		m.Log.Warn("the source has lost transactions that were already read", zap.String("cache", m.name), zap.Stringer("read", found.Read))
		m.oweFrom(&canal.Resume{})
	}
	m.compared = err == nil && !held
	return err
}

// compareWithPast replays the deletes that a shard has forgotten.
func (m *markers) compareWithPast(ctx context.Context, shard cache.Shard, found *marker, known []string) {
	changed := len(known) > 0 && !slices.Contains(known, shard.ID)
	switch {
	case found != nil && (changed || found.Applied.Before(m.written[shard.ID])):
		from, err := m.Store.Resume(ctx, found.Applied)
		if err != nil { // the layouts only make the replay exact
			from = &canal.Resume{Position: found.Applied.Position}
		}
		m.Log.Warn("a Redis shard may have come back older", zap.String("cache", m.name))
		m.oweFrom(from)
	case found == nil && changed && shard.Restored:
		m.Log.Warn("a Redis shard came back with data but no marker", zap.String("cache", m.name))
		m.oweFrom(&canal.Resume{})
	}
}

func (m *markers) oweFrom(from *canal.Resume) {
	// A stream that has just connected has a position, but no transaction in its mark.
	until := m.clock.Read()
	if boundary := m.ledger.reading().Resume.Point; until.Before(boundary) {
		until.Point = boundary
	}
	m.owe(span{from: from, mark: until, since: time.Now()}, firstDeletes)
}

// mark brings a shard's marker up to the stored checkpoint, once that knows of the
// shard and of the source: by then it also lists whatever the old marker showed to be owed.
func (m *markers) mark(ctx context.Context, shard cache.Shard, found *marker) (applied canal.Point, err error) {
	if found != nil {
		applied = found.Applied.Point
	}
	saved, read := m.saver.saved.Load(), m.ledger.reading().Resume.Position
	if saved == nil || saved.readEra != read.Era || !slices.Contains(saved.Shards[m.name], shard.ID) {
		return applied, nil
	}
	next := marker{markerVersion, saved.Resume, read}
	for _, debt := range saved.Debts {
		if debt.Cache == m.name && debt.From.Before(next.Applied.Point) {
			next.Applied = debt.From
		}
	}
	if found != nil && m.awaitsRetries(m.name) {
		next.Applied = found.Applied
	}
	text, err := json.Marshal(next)
	if err == nil && !bytes.Equal(text, shard.Marker) {
		err = m.cache.Mark(ctx, m.Name, shard, text)
	}
	if err != nil && applied.Before(next.Applied.Point) {
		return applied, err
	}
	return next.Applied.Point, err
}

// awaitsRetries reports whether deletes behind the checkpoint may still be on their way.
func (p *Pipeline) awaitsRetries(cache string) bool {
	return p.retries().Tasks > 0 || p.Table.Letters().Tasks > 0 && time.Since(p.Retrier.UpSince(cache)) < lettersGrace
}
