package pipeline

import (
	"context"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"invalidator/canal"
	"invalidator/canal/rows"
	"invalidator/internal/state"
	"invalidator/mapping"
)

// buffersInFlight lets reading run ahead of mapping.
const buffersInFlight = 3

// flow takes one stream's changes to the lanes. The live stream has one, and so has each replay.
type flow struct {
	*term
	stream *canal.Stream
	lanes  []*lane
	debt   debtKind
	from   *canal.Resume

	// admit may hold a batch back or adjust it, and says whether it is the last.
	admit func(context.Context, *canal.Batch) (last bool, err error)
	// passed is told of each batch once its work is in the ledger.
	passed func(canal.Batch)

	rules *mapping.Rules // those that the stream last asked for
}

// parcel is a batch with the memory that it lives in and the rules that it was read for.
type parcel struct {
	canal.Batch
	buffer *rows.Buffer
	rules  *mapping.Rules
}

func (t *term) newFlow(from *canal.Resume, lanes []*lane, debt debtKind) *flow {
	f := &flow{term: t, lanes: lanes, debt: debt, from: from}
	f.admit = func(_ context.Context, batch *canal.Batch) (bool, error) {
		t.clock.Advance(batch.Mark)
		return false, nil
	}
	f.stream = canal.NewStream(canal.Config{
		Source: t.Source, OwnDatabase: state.Database, Log: t.Log,
		Watcher: func() canal.Watcher {
			f.rules = t.Rules.Current()
			return f.rules
		},
	}, from)
	return f
}

func (f *flow) run(ctx context.Context) error {
	parcels, free := make(chan parcel, buffersInFlight), make(chan *rows.Buffer, buffersInFlight)
	for range buffersInFlight {
		free <- new(rows.Buffer)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.read(ctx, free, parcels) })
	group.Go(func() error { return f.distribute(ctx, parcels, free) })
	return group.Wait()
}

func (f *flow) read(ctx context.Context, free <-chan *rows.Buffer, parcels chan<- parcel) error {
	defer close(parcels)
	defer f.stream.Close()
	for buffer := range free {
		batch, err := f.stream.Next(ctx, buffer)
		if err != nil {
			return err
		}
		last, err := f.admit(ctx, &batch)
		if err != nil {
			return err
		}
		parcels <- parcel{batch, buffer, f.rules}
		if last {
			break
		}
	}
	return nil
}

// distribute is the main loop. The checkpoint can pass a batch only after its work is in the ledger.
func (f *flow) distribute(ctx context.Context, parcels <-chan parcel, free chan<- *rows.Buffer) error {
	defer close(free)
	var rules *mapping.Rules
	var mapper *mapping.Mapper
	for p := range parcels {
		if p.rules != rules {
			rules, mapper = p.rules, p.rules.NewMapper()
		}
		if p.Gap != nil {
			f.gaps.Inc()
			f.Log.Error("changes are missing from the binlog; sweeping the keys of every rule and carrying on", zap.Error(p.Gap))
		}
		if len(p.Changes) > 0 {
			origin := span{from: f.from, mark: p.Mark, since: p.CommittedAt, debt: f.debt}
			if p.Gap != nil && p.Resume.Era != f.from.Era {
				// No position leads back to this gap for sure: an older one may bridge it.
				origin.from, origin.debt = &canal.Resume{}, firstDeletes
			}
			if err := f.dispatch(ctx, f.lanes, origin, mapper.Map(p.Changes)); err != nil {
				return err
			}
		}
		f.from, p.Changes = p.Resume, nil
		f.passed(p.Batch)
		free <- p.buffer
	}
	return nil
}

// dispatch puts what the rules made of some changes in the ledger, and on its way.
func (t *term) dispatch(ctx context.Context, lanes []*lane, origin span, output mapping.Output) error {
	t.withheld.add(output.Owed, t.Log)
	for _, l := range lanes {
		if err := l.submit(ctx, origin, output.Invalidations); err != nil {
			return err
		}
	}
	for _, asked := range output.Lookups {
		if err := t.lookups.submit(ctx, lanes, origin, asked); err != nil {
			return err
		}
	}
	return nil
}
