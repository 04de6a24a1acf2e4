package status

import (
	"context"
	"time"

	"go.uber.org/zap"

	"invalidator/canal"
	"invalidator/canal/rows"
	"invalidator/canal/schema"
	"invalidator/internal/state"
)

const (
	// savingTime is how long after its second delete a healthy leader's checkpoint passes a change.
	savingTime = 2500 * time.Millisecond
	// longestWait bounds how long a leader is given to show that.
	longestWait = 5 * time.Second
	poll        = 100 * time.Millisecond
	readTimeout = 30 * time.Second
)

// backlog is what lies past a checkpoint.
type backlog struct {
	end string
	// since is when the first transaction other than the daemon's own was committed, or zero.
	since time.Time
	gap   error
}

// settle finds the backlog. A leader's checkpoint always trails its deletes, so
// young transactions count only if it fails to pass them in time. Meanwhile
// stored is kept current.
func settle(ctx context.Context, config Config, store *state.Store, stored *state.Status) (backlog, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	began, first := time.Now(), stored.Checkpoint.Resume.Point
	b, err := readBacklog(ctx, config, store, stored.Checkpoint.Resume)
	for err == nil && stored.Leader != "" && !b.since.IsZero() && b.gap == nil {
		// Commit times are coarse on some servers, so only a checkpoint that moves proves anything.
		if b.since.After(began) && stored.Checkpoint.Resume.Point != first {
			return backlog{end: b.end}, nil
		}
		if time.Since(b.since) > config.Delay+savingTime || time.Since(began) > longestWait {
			break
		}
		time.Sleep(poll)
		now, statusErr := store.Status(ctx)
		if statusErr != nil || now.Checkpoint == nil {
			return backlog{}, statusErr
		}
		if now.Checkpoint.Resume.Point != stored.Checkpoint.Resume.Point {
			b, err = readBacklog(ctx, config, store, now.Checkpoint.Resume)
		}
		*stored = now
	}
	return b, err
}

func readBacklog(ctx context.Context, config Config, store *state.Store, from state.Place) (backlog, error) {
	end, err := canal.End(ctx, config.Source)
	if err != nil {
		return backlog{}, err
	}
	resume, err := store.Resume(ctx, from)
	if err != nil {
		return backlog{}, err
	}
	watcher := &knownTables{resume.Layouts}
	stream := canal.NewStream(canal.Config{
		Source: config.Source, OwnDatabase: state.Database, Log: zap.NewNop(), Watcher: func() canal.Watcher { return watcher },
	}, resume)
	defer stream.Close()
	for b, buffer := (backlog{end: end.String()}), new(rows.Buffer); ; {
		batch, err := stream.Next(ctx, buffer)
		switch {
		case err != nil:
			return backlog{}, err
		case batch.Gap != nil: // all that is known is when the checkpoint's file was begun
			b.gap, b.since = batch.Gap, time.Now()
			if from.Created != 0 {
				b.since = time.Unix(int64(from.Created), 0)
			}
		case len(batch.Changes) > 0:
			b.since = batch.CommittedAt
		case batch.Foreign:
			b.since = time.Now().Add(-batch.Lag)
		case batch.Backlog:
			continue
		}
		return b, nil
	}
}

// knownTables watches, for the time of their changes alone, the tables that a
// checkpoint has layouts for. So the rules file is not needed.
type knownTables struct{ layouts *canal.Layouts }

func (k *knownTables) Watches(name schema.Name) bool {
	return k.layouts != nil && k.layouts.Catalog.Table(name) != nil
}

func (k *knownTables) Fingerprints() []string {
	if k.layouts == nil {
		return nil
	}
	return k.layouts.Watched
}

func (k *knownTables) WatchesDatabase(name string) bool {
	return k.layouts != nil && name != state.Database
}
func (*knownTables) Location() *time.Location { return time.UTC }

func (*knownTables) Select(table *schema.Table) *rows.Selection {
	return &rows.Selection{Table: table}
}
