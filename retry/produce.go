package retry

import (
	"context"
	"errors"
	"fmt"
	"time"

	"invalidator/internal/wait"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
)

// batchBytes keeps a batch under the limit of a topic made with Kafka's defaults.
const batchBytes = 900 << 10

// outage is the latest failure to reach Kafka.
type outage struct {
	cause error
	at    time.Time
}

// Enqueue returns nil once all in-sync replicas hold the tasks. It fails within
// seconds, and at once while Kafka is known to be down.
func (k *Kafka) Enqueue(ctx context.Context, tasks []Task) error {
	defer wait.Wake(k.activity)
	return k.tally.Add(tasks, func() error {
		if err := k.knownDown(); err != nil {
			return err
		}
		return k.produce(ctx, k.retryTopic, Pack(tasks))
	})
}

// PublishLetters copies dead letters to the dead-letter topic, leaving out any
// that is too large for it.
func (k *Kafka) PublishLetters(ctx context.Context, letters []Task) error {
	if err := k.knownDown(); err != nil {
		return err
	}
	tooLarge, err := k.produceWhatFits(ctx, k.letterTopic, letters)
	for _, letter := range tooLarge {
		k.log.Warn("a dead letter is only in the table; raise the topic's max.message.bytes",
			zap.String("id", letter.ID), zap.String("topic", k.letterTopic))
	}
	return err
}

// knownDown spares callers a timeout. The worker renews or clears an outage well within its term.
func (k *Kafka) knownDown() error {
	if o := k.outage.Load(); o != nil && time.Since(o.at) < 2*requestTimeout {
		return fmt.Errorf("cannot reach Kafka: %w", o.cause)
	}
	return nil
}

func (k *Kafka) produceWhatFits(ctx context.Context, topic string, tasks []Task) (tooLarge []Task, err error) {
	if err := k.produce(ctx, topic, tasks); !isTooLarge(err) {
		return nil, err
	}
	for _, task := range tasks {
		if err := k.produce(ctx, topic, []Task{task}); isTooLarge(err) {
			tooLarge = append(tooLarge, task)
		} else if err != nil {
			return nil, err
		}
	}
	return tooLarge, nil
}

func isTooLarge(err error) bool {
	return errors.Is(err, kafka.MessageSizeTooLarge) || errors.Is(err, kafka.RecordListTooLarge)
}

func (k *Kafka) produce(ctx context.Context, topic string, tasks []Task) error {
	var batch [][]byte
	size := 0
	for _, task := range tasks {
		value, err := task.Encode()
		if err != nil {
			return err
		}
		if len(value) > maxMessageBytes {
			return fmt.Errorf("write %d bytes to Kafka: %w", len(value), kafka.MessageSizeTooLarge)
		}
		if size+len(value) > batchBytes {
			if err := k.send(ctx, topic, batch, size); err != nil {
				return err
			}
			batch, size = nil, 0
		}
		batch, size = append(batch, value), size+len(value)
	}
	return k.send(ctx, topic, batch, size)
}

// send writes one batch. It sits out a change of leader, but not a broker that is gone.
func (k *Kafka) send(ctx context.Context, topic string, batch [][]byte, size int) error {
	if len(batch) == 0 {
		return nil
	}
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Tasks that fail at about the same time share a partition, where they can be merged.
	turn := int(time.Now().Unix() + k.sent.Add(int64(size))/batchBytes)
	err := k.sendTo(request, topic, turn, batch)
	for isPassing(err) && wait.For(request, 100*time.Millisecond) {
		turn++
		err = k.sendTo(request, topic, turn, batch)
	}
	if err == nil {
		return nil
	}
	if ctx.Err() == nil && !isTooLarge(err) {
		k.outage.Store(&outage{err, time.Now()})
	}
	return fmt.Errorf("write to Kafka topic %s: %w", topic, err)
}

func (k *Kafka) sendTo(ctx context.Context, topic string, turn int, batch [][]byte) error {
	partitions, err := k.partitions(ctx, topic)
	if err != nil {
		return err
	}
	records := make([]kafka.Record, len(batch))
	for i, value := range batch {
		records[i] = kafka.Record{Value: kafka.NewBytes(value)}
	}
	reply, err := k.client.Produce(ctx, &kafka.ProduceRequest{
		Topic: topic, Partition: turn % partitions, RequiredAcks: kafka.RequireAll, Records: kafka.NewRecordReader(records...),
	})
	if err != nil {
		return err
	}
	return reply.Error
}

// isPassing reports whether a broker answered, and asked to be tried again.
func isPassing(err error) bool {
	code, ok := errors.AsType[kafka.Error](err)
	return ok && code.Temporary()
}
