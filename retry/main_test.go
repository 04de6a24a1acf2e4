package retry_test

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl/plain"
	"go.uber.org/zap/zaptest"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
	"invalidator/retry"
	"invalidator/retry/retrytest"
)

var check, await = serverstest.Must, serverstest.Await

var (
	scratch      string
	certificates *servers.Certificates
	started      *servers.Kafka
)

func TestMain(m *testing.M) {
	// The tests spend their time waiting, so more of them than cores can run at once.
	err := flag.Set("test.parallel", "16")
	if err == nil {
		scratch, err = os.MkdirTemp("", "retry")
	}
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
	if started != nil {
		started.Kill()
	}
}

var startBroker = sync.OnceValue(func() (err error) {
	if certificates, err = servers.NewCertificates(scratch); err != nil {
		return err
	}
	started, err = servers.StartKafka(scratch, servers.KafkaOptions{Certificates: certificates, User: "ann", Password: "sesame"})
	return err
})

func broker(t testing.TB) *servers.Kafka {
	check(t, startBroker())
	return started
}

// queue is a source with topics of its own on the shared broker.
type queue struct {
	t      testing.TB
	config retry.KafkaConfig
	client *kafka.Client
	topic  string

	mu      sync.Mutex
	letters []retry.Task
	refusal error
	offered int
}

func newQueue(t testing.TB) *queue {
	q := &queue{t: t, config: retry.KafkaConfig{Brokers: []string{broker(t).Addr}, Name: rand.Text()}}
	transport := &kafka.Transport{MetadataTTL: time.Second}
	if broker(t).Addr == "" { // the stand-in has only the secure listener
		q.secure("plain")
		transport.TLS, transport.SASL = q.config.TLS, plain.Mechanism{Username: q.config.User, Password: q.config.Password}
	}
	t.Cleanup(transport.CloseIdleConnections)
	q.client, q.topic = &kafka.Client{Addr: kafka.TCP(q.config.Brokers...), Transport: transport, Timeout: time.Minute}, "invalidator."+q.config.Name+".retry"
	return q
}

func (q *queue) secure(mechanism string) {
	q.config.Brokers, q.config.TLS = []string{started.SecureAddr}, certificates.ClientConfig()
	q.config.SASLMechanism, q.config.User, q.config.Password = mechanism, "ann", "sesame"
}

// process returns a new client of the queue.
func (q *queue) process() *retry.Kafka {
	k, err := retry.NewKafka(q.config, zaptest.NewLogger(q.t))
	check(q.t, err)
	q.t.Cleanup(k.Close)
	return k
}

// worker returns a process that works the queue.
func (q *queue) worker(r *retry.Retrier) (k *retry.Kafka, stop func()) {
	k = q.process()
	return k, retrytest.Background(q.t, func(ctx context.Context) error { return k.Run(ctx, r, q) })
}

// enqueue is patient, since a broker on a busy machine can miss Enqueue's deadline.
func (q *queue) enqueue(k *retry.Kafka, tasks ...retry.Task) {
	q.t.Helper()
	await(q.t, "Enqueue to succeed", func() bool { return k.Enqueue(q.t.Context(), tasks) == nil })
}

func (q *queue) Add(_ context.Context, letters []retry.Task) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.offered++; q.refusal == nil {
		q.letters = append(q.letters, letters...)
	}
	return q.refusal
}

func (q *queue) buried() []retry.Task {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Clone(q.letters)
}

// create makes the retry topic as an operator would, with Kafka's size limit.
func (q *queue) create(partitions int) {
	reply, err := q.client.CreateTopics(q.t.Context(), &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: q.topic, NumPartitions: partitions, ReplicationFactor: 1}},
	})
	check(q.t, err)
	check(q.t, reply.Errors[q.topic])
}

func (q *queue) write(partition int, value []byte) {
	q.t.Helper()
	await(q.t, "a raw write", func() bool {
		reply, err := q.client.Produce(q.t.Context(), &kafka.ProduceRequest{
			Topic: q.topic, Partition: partition, RequiredAcks: kafka.RequireAll,
			Records: kafka.NewRecordReader(kafka.Record{Value: kafka.NewBytes(value)}),
		})
		return err == nil && reply.Error == nil
	})
}

func (q *queue) writeTask(partition int, task retry.Task) {
	value, err := task.Encode()
	check(q.t, err)
	q.write(partition, value)
}

// read returns the first messages of a partition.
func (q *queue) read(topic string, partition int) (values [][]byte) {
	reply, err := q.client.Fetch(q.t.Context(), &kafka.FetchRequest{Topic: topic, Partition: partition, MaxBytes: 1 << 20, MaxWait: time.Millisecond})
	if err != nil {
		return nil
	}
	for {
		record, err := reply.Records.ReadRecord()
		if errors.Is(err, io.EOF) {
			return values
		}
		check(q.t, err)
		value, err := kafka.ReadAll(record.Value)
		check(q.t, err)
		values = append(values, value)
	}
}

func awaitEmpty(t testing.TB, k *retry.Kafka) {
	t.Helper()
	await(t, "an empty backlog", func() bool { return k.Backlog() == retry.Backlog{} })
}
