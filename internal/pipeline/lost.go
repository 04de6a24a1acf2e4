package pipeline

import (
	"context"
	"time"

	"invalidator/internal/wait"
	"invalidator/retry"
)

// SweepForLostRetries makes up for tasks that left the retry topic undone. Any
// process may notice that, so the sweeps are queued like failed deletes.
func (p *Pipeline) SweepForLostRetries(ctx context.Context) error {
	if err := wait.Until(ctx, func() bool { return p.Rules.Current() != nil }); err != nil {
		return err
	}
	p.gaps.Inc()
	p.Log.Error("retries have expired from Kafka undone; sweeping the keys of every rule")
	return wait.Persist(ctx, p.Log, "queue the sweeps", func() error {
		output, err := p.Rules.Everything(ctx)
		if err != nil {
			return err
		}
		withheld := newWithheld(p.Store)
		withheld.add(output.Owed, p.Log)
		if err := withheld.flush(ctx); err != nil {
			return err
		}
		var tasks []retry.Task
		for _, inv := range output.Invalidations {
			for _, name := range p.Caches.Names() {
				if work := inv; work.Cache == "" || work.Cache == name {
					work.Cache = name
					tasks = append(tasks, retry.Task{Work: work, ChangedAt: time.Now(), LastError: "retries expired from Kafka"})
				}
			}
		}
		return p.Table.Enqueue(ctx, tasks)
	})
}
