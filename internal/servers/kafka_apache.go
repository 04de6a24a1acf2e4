package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/segmentio/kafka-go"
)

// useApache writes the broker's settings and formats its storage.
func (k *Kafka) useApache(dir string, opts KafkaOptions) error {
	java, classPath, err := findKafka()
	if err != nil {
		return err
	}
	properties, err := k.properties(dir, opts)
	if err != nil {
		return err
	}
	config := filepath.Join(dir, "server.properties")
	if err := os.WriteFile(config, []byte(strings.Join(properties, "\n")+"\n"), 0o600); err != nil {
		return err
	}
	jvm := []string{"-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Djava.io.tmpdir=" + dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", classPath}

	const clusterIDLength = 22
	format := slices.Concat(jvm, []string{"kafka.tools.StorageTool", "format", "--config", config,
		"--cluster-id", rand.Text()[:clusterIDLength]})
	if opts.User != "" {
		for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
			format = append(format, "--add-scram", fmt.Sprintf("%s=[name=%s,password=%s]", mechanism, opts.User, opts.Password))
		}
	}
	if err := run(java.command(format...)); err != nil {
		return fmt.Errorf("format Kafka's storage: %w", err)
	}
	k.Real = true
	k.broker = &server{program: java, args: append(jvm, "kafka.Kafka", config), dir: dir, ready: k.answers}
	return nil
}

func (k *Kafka) properties(dir string, opts KafkaOptions) ([]string, error) {
	controller, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	listeners := "PLAINTEXT://" + k.Addr
	protocols := "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT"
	var secure []string
	if opts.Certificates != nil {
		listeners += ",SECURE://" + k.SecureAddr
		if opts.User == "" {
			protocols += ",SECURE:SSL"
		} else {
			protocols += ",SECURE:SASL_SSL"
		}
		if secure, err = secureProperties(dir, opts); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]string{
		"process.roles=broker,controller",
		"node.id=1",
		"controller.quorum.voters=1@" + controller,
		"controller.listener.names=CONTROLLER",
		"inter.broker.listener.name=PLAINTEXT",
		"listeners=" + listeners + ",CONTROLLER://" + controller,
		"advertised.listeners=" + listeners,
		"listener.security.protocol.map=" + protocols,
		"log.dirs=" + filepath.Join(dir, "data"),
		"auto.create.topics.enable=false",
		"group.initial.rebalance.delay.ms=0",
		"offsets.topic.num.partitions=1",
		"offsets.topic.replication.factor=1",
		"transaction.state.log.replication.factor=1",
		"transaction.state.log.min.isr=1",
		"log.cleaner.dedupe.buffer.size=2097152",
		"num.network.threads=2",
		"num.io.threads=2",
		// After Kill, the new process cannot register until the old one's session lapses.
		"broker.heartbeat.interval.ms=500",
		"broker.session.timeout.ms=4000",
	}, secure, opts.Properties), nil
}

func secureProperties(dir string, opts KafkaOptions) ([]string, error) {
	key, keyErr := os.ReadFile(opts.Certificates.KeyFile)
	cert, certErr := os.ReadFile(opts.Certificates.CertFile)
	keystore := filepath.Join(dir, "keystore.pem")
	if err := errors.Join(keyErr, certErr, os.WriteFile(keystore, append(key, cert...), 0o600)); err != nil {
		return nil, err
	}
	const prefix, module = "listener.name.secure.", ".sasl.jaas.config=org.apache.kafka.common.security."
	properties := []string{prefix + "ssl.keystore.type=PEM", prefix + "ssl.keystore.location=" + keystore}
	if opts.User == "" {
		return properties, nil
	}
	return append(properties,
		prefix+"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		prefix+"plain"+module+fmt.Sprintf("plain.PlainLoginModule required user_%s=%q;", opts.User, opts.Password),
		prefix+"scram-sha-256"+module+"scram.ScramLoginModule required;",
		prefix+"scram-sha-512"+module+"scram.ScramLoginModule required;",
	), nil
}

// answers fails until the broker lists itself and leads all its partitions.
func (k *Kafka) answers() error {
	transport := &kafka.Transport{}
	defer transport.CloseIdleConnections()
	client := kafka.Client{Addr: kafka.TCP(k.Addr), Transport: transport, Timeout: 5 * time.Second}
	metadata, err := client.Metadata(context.Background(), &kafka.MetadataRequest{})
	if err != nil {
		return err
	}
	if len(metadata.Brokers) == 0 {
		return errors.New("the broker is not registered")
	}
	for _, topic := range metadata.Topics {
		for _, partition := range topic.Partitions {
			if partition.Error != nil {
				return fmt.Errorf("topic %s: %w", topic.Name, partition.Error)
			}
		}
	}
	return nil
}
