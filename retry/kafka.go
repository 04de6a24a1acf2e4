package retry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"invalidator/internal/wait"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"
	"go.uber.org/zap"
)

const (
	requestTimeout = 3 * time.Second
	// newPartitions is how many processes can share a topic that is made here.
	newPartitions = 4
	// maxMessageBytes leaves room for a key of many megabytes.
	maxMessageBytes = 16 << 20
)

// KafkaConfig says where the retry queue is.
type KafkaConfig struct {
	Brokers []string
	// Name is the source's name, which the topics and the group are named after.
	Name string
	// TLS is nil for plain connections.
	TLS *tls.Config
	// SASLMechanism is empty, plain, scram-sha-256 or scram-sha-512.
	SASLMechanism, User, Password string
	// OnGap, if not nil, is called when tasks have left the topic undone, as by retention.
	// The gap is reported again unless it returns nil.
	OnGap func(context.Context) error
}

// Kafka is the retry topic with its worker, and the dead-letter topic.
type Kafka struct {
	config                  KafkaConfig
	log                     *zap.Logger
	retryTopic, letterTopic string
	transport               *kafka.Transport
	client                  *kafka.Client

	tally    Tally
	outage   atomic.Pointer[outage]
	sent     atomic.Int64 // bytes
	activity chan struct{}
	written  int64 // messages that the topic has ever held; only the monitor touches it
}

// NewKafka checks the configuration. It does not connect.
func NewKafka(config KafkaConfig, log *zap.Logger) (*Kafka, error) {
	if len(config.Brokers) == 0 {
		return nil, errors.New("give at least one broker as HOST:PORT")
	}
	for i, broker := range config.Brokers {
		if host, port, err := net.SplitHostPort(broker); err != nil || host == "" || strings.ContainsAny(host, "@/ ") || !isPort(port) {
			return nil, fmt.Errorf("broker %d is not of the form HOST:PORT", i+1)
		}
	}
	mechanism, err := saslMechanism(config)
	if err != nil {
		return nil, err
	}
	prefix := "invalidator."
	if config.Name != "" && config.Name != "default" {
		prefix += config.Name + "."
	}
	k := &Kafka{
		config: config, log: log, retryTopic: prefix + "retry", letterTopic: prefix + "deadletter",
		activity: make(chan struct{}, 1),
	}
	k.transport = &kafka.Transport{
		ClientID: "invalidator", TLS: config.TLS, SASL: mechanism, DialTimeout: requestTimeout,
		MetadataTTL: requestTimeout, MetadataTopics: []string{k.retryTopic, k.letterTopic},
	}
	k.client = &kafka.Client{Addr: kafka.TCP(config.Brokers...), Transport: k.transport}
	return k, nil
}

func isPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}

func saslMechanism(config KafkaConfig) (sasl.Mechanism, error) {
	name := strings.ToLower(config.SASLMechanism)
	if name == "" && config.User == "" && config.Password == "" {
		return nil, nil
	}
	if name == "" || config.User == "" {
		return nil, errors.New("SASL takes a mechanism, a user and a password")
	}
	algorithm := scram.SHA256
	switch name {
	case "plain":
		return plain.Mechanism{Username: config.User, Password: config.Password}, nil
	case "scram-sha-256":
	case "scram-sha-512":
		algorithm = scram.SHA512
	default:
		return nil, fmt.Errorf("unknown SASL mechanism %q; use plain, scram-sha-256 or scram-sha-512", name)
	}
	mechanism, err := scram.Mechanism(algorithm, config.User, config.Password)
	if err != nil { // its text quotes the password
		return nil, errors.New("the SASL user or password holds a character that SCRAM forbids")
	}
	return mechanism, nil
}

// Backlog covers every process in the group, and does not block. Run keeps it current.
func (k *Kafka) Backlog() Backlog { return k.tally.Backlog() }

func (k *Kafka) reportGap(ctx context.Context, cause string) error {
	k.log.Error("tasks left the retry topic undone", zap.String("cause", cause))
	if k.config.OnGap == nil {
		return nil
	}
	return k.config.OnGap(ctx)
}

// Close drops the connections. Call it once Run has returned.
func (k *Kafka) Close() { k.transport.CloseIdleConnections() }

// partitions counts a topic's partitions, making the topic if it is missing.
func (k *Kafka) partitions(ctx context.Context, topic string) (int, error) {
	for created := false; ; created = true {
		metadata, err := k.client.Metadata(ctx, &kafka.MetadataRequest{Topics: []string{topic}})
		if err != nil {
			return 0, err
		}
		for _, t := range metadata.Topics {
			if len(t.Partitions) > 0 {
				return len(t.Partitions), nil
			}
			if t.Error != nil && !errors.Is(t.Error, kafka.UnknownTopicOrPartition) {
				return 0, fmt.Errorf("topic %s: %w", topic, t.Error)
			}
		}
		if !created {
			err = k.create(ctx, topic)
		} else if !wait.For(ctx, 50*time.Millisecond) { // another process made it, and our metadata is older
			err = fmt.Errorf("topic %s: %w", topic, kafka.UnknownTopicOrPartition)
		}
		if err != nil {
			return 0, err
		}
	}
}

func (k *Kafka) create(ctx context.Context, topic string) error {
	const brokerDefault = -1
	reply, err := k.client.CreateTopics(ctx, &kafka.CreateTopicsRequest{Topics: []kafka.TopicConfig{{
		Topic: topic, NumPartitions: newPartitions, ReplicationFactor: brokerDefault,
		ConfigEntries: []kafka.ConfigEntry{{ConfigName: "max.message.bytes", ConfigValue: strconv.Itoa(maxMessageBytes)}},
	}}})
	if err == nil {
		err = reply.Errors[topic]
	}
	if err != nil && !errors.Is(err, kafka.TopicAlreadyExists) {
		return fmt.Errorf("create topic %s: %w", topic, err)
	}
	return nil
}
