package retry

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"invalidator/internal/wait"

	"github.com/segmentio/kafka-go"
)

// progress goes with a committed offset, so that every process can tell what lies past it.
type progress struct {
	// Done counts the finished tasks that wait behind an unfinished one.
	Done int64 `json:"done,omitempty"`
	// Oldest is the earliest ChangedAt of the unfinished ones, in Unix milliseconds.
	Oldest int64 `json:"oldest,omitempty"`
}

// Count asks for the group's unfinished tasks. It sits out a broker that is still
// loading, since an error would pass for an outage.
func (k *Kafka) Count(ctx context.Context) (Backlog, error) {
	const loadingTime = 30 * time.Second
	for began := time.Now(); ; {
		b, err := k.readLag(ctx)
		if !isPassing(err) || time.Since(began) > loadingTime || !wait.For(ctx, busyPoll) {
			return b, err
		}
	}
}

func (k *Kafka) readLag(ctx context.Context) (b Backlog, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := k.partitions(ctx, k.letterTopic); err != nil {
		return b, err
	}
	count, err := k.partitions(ctx, k.retryTopic)
	if err != nil {
		return b, err
	}
	ids := make([]int, count)
	for i := range ids {
		ids[i] = i
	}
	// Commits are read before the ends, or a task could slip between the two:
	//   here:   reads the ends
	//   worker: writes a failed task back, and commits the old one
	//   here:   reads the commits, and finds no lag
	commits, err := k.client.OffsetFetch(ctx, &kafka.OffsetFetchRequest{GroupID: k.retryTopic, Topics: map[string][]int{k.retryTopic: ids}})
	if err != nil {
		return b, err
	}
	if errors.Is(commits.Error, kafka.GroupIdNotFound) { // how some brokers say that nothing was ever committed
		commits.Topics = map[string][]kafka.OffsetFetchPartition{}
		for _, id := range ids {
			commits.Topics[k.retryTopic] = append(commits.Topics[k.retryTopic], kafka.OffsetFetchPartition{Partition: id, CommittedOffset: -1})
		}
	} else if commits.Error != nil {
		return b, commits.Error
	}
	spans, err := k.spans(ctx, ids...)
	if err != nil {
		return b, err
	}
	if err := k.noticeReset(ctx, spans); err != nil {
		return b, err
	}
	for _, commit := range commits.Topics[k.retryTopic] {
		if commit.Error != nil {
			return b, commit.Error
		}
		span := spans[commit.Partition]
		if !span.holds(commit.CommittedOffset) {
			b.Tasks += span.end - span.first
			continue
		}
		var p progress
		_ = json.Unmarshal([]byte(commit.Metadata), &p) // a tool that resets offsets leaves none
		b.Tasks += max(span.end-commit.CommittedOffset-p.Done, 0)
		if p.Oldest != 0 {
			b = b.Plus(Backlog{Oldest: time.UnixMilli(p.Oldest)})
		}
	}
	return b, nil
}

// noticeReset reports a topic that was emptied while it held tasks. Its commits
// go with it, so no partition would find its offset missing.
func (k *Kafka) noticeReset(ctx context.Context, spans map[int]span) error {
	var written int64
	for _, span := range spans {
		written += span.end
	}
	if written < k.written && k.Backlog().Tasks > 0 {
		if err := k.reportGap(ctx, "the topic was deleted or lost messages"); err != nil {
			return err
		}
	}
	k.written = written
	return nil
}

// span is the offsets of a partition's first message and of its next one.
type span struct{ first, end int64 }

func (s span) holds(offset int64) bool { return s.first <= offset && offset <= s.end }

func (k *Kafka) spans(ctx context.Context, partitions ...int) (map[int]span, error) {
	var requests []kafka.OffsetRequest
	for _, id := range partitions {
		requests = append(requests, kafka.FirstOffsetOf(id), kafka.LastOffsetOf(id))
	}
	reply, err := k.client.ListOffsets(ctx, &kafka.ListOffsetsRequest{Topics: map[string][]kafka.OffsetRequest{k.retryTopic: requests}})
	if err != nil {
		return nil, err
	}
	spans := map[int]span{}
	for _, p := range reply.Topics[k.retryTopic] {
		if p.Error != nil {
			return nil, p.Error
		}
		spans[p.Partition] = span{p.FirstOffset, p.LastOffset}
	}
	return spans, nil
}
