package servers_test

import (
	"testing"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/sasl"
	"github.com/segmentio/kafka-go/sasl/plain"
	"github.com/segmentio/kafka-go/sasl/scram"

	"invalidator/internal/servers"
	"invalidator/internal/servers/serverstest"
)

func TestApacheKafka(t *testing.T) {
	t.Parallel()
	testBroker(t, secureOptions(t))
}

func TestKafkaWithoutMaven(t *testing.T) {
	t.Setenv("PATH", "")
	t.Setenv("CI", "true")
	if _, err := servers.StartKafka(t.TempDir(), servers.KafkaOptions{}); err == nil {
		t.Fatal("in CI, a missing broker was no error")
	}
	t.Setenv("CI", "")
	if testBroker(t, secureOptions(t)).Real {
		t.Error("Real is true for the stand-in")
	}
}

func secureOptions(t *testing.T) servers.KafkaOptions {
	return servers.KafkaOptions{Certificates: serverstest.Certificates(t), User: "ann", Password: "secret"}
}

// testBroker writes a message with each SASL mechanism, and finds them after a crash.
func testBroker(t *testing.T, opts servers.KafkaOptions) *servers.Kafka {
	ctx, k := t.Context(), serverstest.Kafka(t, opts)
	connect := func(mechanism sasl.Mechanism) *kafka.Client {
		transport := &kafka.Transport{TLS: opts.Certificates.ClientConfig(), SASL: mechanism}
		t.Cleanup(transport.CloseIdleConnections)
		return &kafka.Client{Addr: kafka.TCP(k.SecureAddr), Transport: transport}
	}
	password := plain.Mechanism{Username: opts.User, Password: opts.Password}
	sha256, err := scram.Mechanism(scram.SHA256, opts.User, opts.Password)
	check(t, err)
	sha512, err := scram.Mechanism(scram.SHA512, opts.User, opts.Password)
	check(t, err)

	created, err := connect(password).CreateTopics(ctx, &kafka.CreateTopicsRequest{
		Topics: []kafka.TopicConfig{{Topic: "t", NumPartitions: 1, ReplicationFactor: 1}},
	})
	check(t, err)
	check(t, created.Errors["t"])
	for _, mechanism := range []sasl.Mechanism{password, sha256, sha512} {
		serverstest.Eventually(t, patience, "a write with "+mechanism.Name(), func() bool {
			reply, err := connect(mechanism).Produce(ctx, &kafka.ProduceRequest{
				Topic: "t", RequiredAcks: kafka.RequireAll,
				Records: kafka.NewRecordReader(kafka.Record{Value: kafka.NewBytes([]byte("v"))}),
			})
			return err == nil && reply.Error == nil
		})
	}

	k.Kill()
	check(t, k.Start())
	serverstest.Eventually(t, patience, "three messages after the restart", func() bool {
		reply, err := connect(password).ListOffsets(ctx, &kafka.ListOffsetsRequest{
			Topics: map[string][]kafka.OffsetRequest{"t": {kafka.LastOffsetOf(0)}},
		})
		return err == nil && len(reply.Topics["t"]) == 1 && reply.Topics["t"][0].LastOffset == 3
	})
	return k
}
