package retry

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/segmentio/kafka-go"
)

const fetchBytes = 1 << 20

// fetch returns the tasks from an offset on, waiting for some if there are none yet.
func (p *partition) fetch(ctx context.Context, offset int64, wait time.Duration) ([]Task, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+2*requestTimeout)
	defer cancel()
	reply, err := p.client.Fetch(ctx, &kafka.FetchRequest{
		Topic: p.retryTopic, Partition: p.id, Offset: offset, MinBytes: 1, MaxBytes: fetchBytes, MaxWait: wait,
	})
	if err != nil {
		return nil, err
	}
	if reply.Error != nil {
		return nil, reply.Error
	}
	var tasks []Task
	for {
		record, err := reply.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return tasks, nil
		}
		if err != nil {
			return nil, err
		}
		value, err := kafka.ReadAll(record.Value)
		if err != nil {
			return nil, err
		}
		if record.Offset >= offset { // a broker sends whole batches
			tasks = append(tasks, p.decode(record, value))
		}
	}
}

func (p *partition) decode(record *kafka.Record, value []byte) Task {
	task := Decode(value)
	task.offset = record.Offset
	if task.Unreadable != nil {
		// Read twice, it must still be one letter.
		task.Origin = fmt.Sprintf("%s/%d:%d", p.retryTopic, p.id, record.Offset)
		task.ID = newID(record.Time, fmt.Sprintf("%x", sha256.Sum256(append([]byte(task.Origin), value...))))
	}
	return task
}
