package retry

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"invalidator/internal/wait"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

const (
	// tick is the time between looks at a schedule. Tasks due within one share an attempt.
	tick     = 100 * time.Millisecond
	longPoll = 10 * time.Second
)

// partition works one partition of the retry topic for one generation of the group.
type partition struct {
	*Kafka
	id         int
	generation *kafka.Generation
	retrier    *Retrier
	dead       DeadLetters

	schedule schedule
	changed  chan struct{}
	attempts sync.WaitGroup
}

// run returns when ctx ends, or when the messages that it expects are gone.
func (p *partition) run(ctx context.Context, committed int64) {
	for p.seek(ctx, committed) != nil {
		if !wait.For(ctx, errorPause) {
			return
		}
	}
	ctx, stop := context.WithCancel(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		defer stop()
		p.follow(ctx)
	})
	p.dispatch(ctx)
	stop()
	reader.Wait()
	p.attempts.Wait()
}

// seek starts at the committed offset, or reports a gap if the partition no longer holds it.
func (p *partition) seek(ctx context.Context, committed int64) error {
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	spans, err := p.spans(request, p.id)
	if err != nil {
		return err
	}
	next := max(committed, 0)
	if span := spans[p.id]; !span.holds(next) {
		cause := fmt.Sprintf("partition %d holds offsets %d to %d, and not %d; check the topic's retention", p.id, span.first, span.end, next)
		if err := p.reportGap(ctx, cause); err != nil {
			return err
		}
		next = span.first
	}
	p.schedule.next = next
	return nil
}

// isGone reports whether the partition must be sought again.
func isGone(err error) bool { return errors.Is(err, kafka.OffsetOutOfRange) }

// follow schedules the messages as they arrive.
func (p *partition) follow(ctx context.Context) {
	for ctx.Err() == nil {
		var tasks []Task
		if next, room := p.schedule.reading(); room {
			var err error
			if tasks, err = p.fetch(ctx, next, longPoll); isGone(err) {
				return
			}
		}
		if len(tasks) == 0 {
			wait.For(ctx, errorPause)
			continue
		}
		p.schedule.add(tasks)
		wait.Wake(p.changed)
		wait.Wake(p.activity)
	}
}

// dispatch starts the tasks that are due and commits those that are finished.
func (p *partition) dispatch(ctx context.Context) {
	committed := commitPoint{offset: -1}
	for ctx.Err() == nil {
		if isGone(p.startDue(ctx)) {
			return
		}
		point, unfinished := p.schedule.advance()
		if point != committed && p.commit(ctx, point) == nil {
			committed = point
		}
		if unfinished || point != committed {
			wait.For(ctx, tick)
			continue
		}
		select {
		case <-ctx.Done():
		case <-p.changed:
		}
	}
}

func (p *partition) startDue(ctx context.Context) error {
	due := p.schedule.due(time.Now(), p.retrier.UpSince)
	for len(due) > 0 {
		fetched, err := p.fetch(ctx, due[0], tick)
		if err != nil || len(fetched) == 0 {
			return err
		}
		var tasks []Task
		for _, task := range fetched {
			if len(due) > 0 && due[0] < task.offset {
				return kafka.OffsetOutOfRange // compacted away
			}
			if len(due) > 0 && due[0] == task.offset {
				p.schedule.update(task.offset, func(e *entry) { e.stage = underWay })
				tasks, due = append(tasks, task), due[1:]
			}
		}
		if err := p.retrier.Start(ctx, &p.attempts, tasks, func(tried, failed []Task) { p.settle(ctx, tried, failed) }); err != nil {
			return err
		}
	}
	return nil
}

// settle finishes the tried messages, unless what is left of them cannot be
// stored: then they stay in the topic and have another attempt.
func (p *partition) settle(ctx context.Context, tried, failed []Task) {
	outcome := func(e *entry) { e.stage = done }
	if err := p.store(ctx, Pack(failed)); err != nil {
		if ctx.Err() == nil {
			p.log.Warn("cannot store a failed retry; it stays in the topic", zap.Error(err))
		}
		now := time.Now()
		outcome = func(e *entry) { e.stage, e.triedAt, e.due = waiting, now, now.Add(2*firstBackoff) }
	}
	for _, task := range tried {
		p.schedule.update(task.offset, outcome)
	}
}

// store writes tasks back to the topic, or buries those that are dead or too large for it.
func (p *partition) store(ctx context.Context, failed []Task) error {
	letters := slices.DeleteFunc(slices.Clone(failed), func(t Task) bool { return !t.Dead })
	live := slices.DeleteFunc(failed, func(t Task) bool { return t.Dead })
	if err := p.bury(ctx, letters); err != nil {
		return err
	}
	tooLarge, err := p.produceWhatFits(ctx, p.retryTopic, live)
	if err != nil {
		return err
	}
	for i := range tooLarge {
		tooLarge[i].Dead = true
	}
	return p.bury(ctx, tooLarge)
}

func (p *partition) bury(ctx context.Context, letters []Task) error {
	if len(letters) == 0 {
		return nil
	}
	err := p.dead.Add(ctx, letters)
	if err == nil {
		p.retrier.NoteLetters(letters)
	}
	return err
}

func (p *partition) commit(ctx context.Context, point commitPoint) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	metadata, _ := json.Marshal(point.progress) // numbers always encode
	reply, err := p.client.OffsetCommit(ctx, &kafka.OffsetCommitRequest{
		GroupID: p.generation.GroupID, GenerationID: int(p.generation.ID), MemberID: p.generation.MemberID,
		Topics: map[string][]kafka.OffsetCommit{p.retryTopic: {{Partition: p.id, Offset: point.offset, Metadata: string(metadata)}}},
	})
	if err != nil {
		return err
	}
	for _, result := range reply.Topics[p.retryTopic] {
		err = errors.Join(err, result.Error)
	}
	return err
}
