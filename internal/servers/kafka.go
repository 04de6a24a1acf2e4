package servers

import (
	"errors"
	"log"
	"os"
)

// KafkaOptions configures StartKafka. The zero value is one plain listener.
type KafkaOptions struct {
	// Certificates adds a TLS listener at SecureAddr. With User and Password it
	// also requires SASL: PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.
	Certificates   *Certificates
	User, Password string
	// Properties are further settings of the real broker, each as "name=value".
	Properties []string
}

// Kafka is one running broker that creates no topic by itself.
type Kafka struct {
	// Addr takes plain connections. The stand-in has a single listener, so it
	// leaves Addr empty when it has a SecureAddr.
	Addr       string
	SecureAddr string
	// Real is true for Apache Kafka and false for kfake, the in-process stand-in.
	Real bool
	broker
}

type broker interface {
	// Start starts a stopped broker again, on the same ports and data.
	Start() error
	// Stop shuts the broker down cleanly. It is safe to repeat.
	Stop()
	// Kill ends the broker as a crash would. It is safe to repeat.
	Kill()
}

// StartKafka starts Apache Kafka as one KRaft node. Where that cannot be had it
// says so and starts kfake, unless the environment has CI=true.
func StartKafka(dir string, opts KafkaOptions) (*Kafka, error) {
	if opts.User != "" && opts.Certificates == nil {
		return nil, errors.New("SASL is on the TLS listener: set Certificates too")
	}
	dir, err := scratch(dir, "kafka")
	if err != nil {
		return nil, err
	}
	k := &Kafka{}
	if k.Addr, err = FreeAddr(); err != nil {
		return nil, err
	}
	if opts.Certificates != nil {
		if k.SecureAddr, err = FreeAddr(); err != nil {
			return nil, err
		}
	}
	err = k.useApache(dir, opts)
	if errors.Is(err, ErrUnavailable) && !InCI() {
		log.Printf("using kfake in place of Apache Kafka: %v", err)
		err = k.useFake(dir, opts)
	}
	if err != nil {
		return nil, err
	}
	if err := k.Start(); err != nil {
		return nil, err
	}
	return k, nil
}

// InCI reports whether the environment has CI=true, where nothing may stand in
// for a missing server.
func InCI() bool { return os.Getenv("CI") == "true" }
