package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"invalidator/internal/cache"
	"invalidator/internal/mysqlconn"
	"invalidator/internal/tlsfiles"
	"invalidator/retry"
)

// options are the flags that every command accepts, so that one environment serves them all.
type options struct {
	MySQL    string        `name:"mysql" placeholder:"URL" help:"The source: mysql://user:password@host:port, or a go-sql-driver DSN."`
	Redis    []string      `sep:"none" placeholder:"[NAME=]URL" help:"A cache: redis:// or rediss://. Repeat as NAME=URL for several."`
	Rules    string        `default:"rules.yaml" help:"The rules file."`
	State    string        `placeholder:"URL" help:"The MySQL server that holds the checkpoint and the retry table. The source by default."`
	Name     string        `default:"default" help:"One name for each source. Processes that share it are leader and standbys."`
	Delay    time.Duration `default:"1s" help:"From a commit being visible to the second delete."`
	Replica  []string      `sep:"none" placeholder:"URL" help:"A replica that applications read from. Repeatable."`
	Attempts int           `default:"8" help:"Retries before a dead letter."`
	Listen   string        `default:"127.0.0.1:9464" help:"Where to serve /metrics, /healthz and /readyz."`

	Kafka         []string `group:"Kafka" placeholder:"HOST:PORT" help:"Brokers for retries and dead letters, comma-separated."`
	KafkaTLS      bool     `group:"Kafka" name:"kafka-tls" help:"Connect with TLS."`
	KafkaCA       string   `group:"Kafka" name:"kafka-ca" placeholder:"FILE" help:"A private CA. Implies --kafka-tls."`
	KafkaCert     string   `group:"Kafka" placeholder:"FILE" help:"A client certificate. Implies --kafka-tls."`
	KafkaKey      string   `group:"Kafka" placeholder:"FILE" help:"The client certificate's key."`
	KafkaSASL     string   `group:"Kafka" name:"kafka-sasl" placeholder:"MECHANISM" help:"plain, scram-sha-256 or scram-sha-512."`
	KafkaUser     string   `group:"Kafka" placeholder:"USER" help:"The SASL user."`
	KafkaPassword string   `group:"Kafka" placeholder:"PASSWORD" help:"The SASL password."`

	LogLevel  zapcore.Level `group:"Logging" default:"info" help:"debug, info, warn or error."`
	LogFormat string        `group:"Logging" default:"text" enum:"text,json" help:"text or json."`

	log *zap.Logger
}

// A name becomes part of Kafka topics, Redis keys and a MySQL lock.
var validName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,48}$`)

// Validate is called by kong.
func (o *options) Validate() error {
	o.Redis, o.Replica = splitURLs(o.Redis), splitURLs(o.Replica)
	switch {
	case !validName.MatchString(o.Name):
		return errors.New("--name takes up to 48 letters, digits, '-' and '_'")
	case o.Delay < 0 || o.Delay > time.Hour:
		return errors.New("--delay must be between 0 and 1h")
	case o.Attempts < 1:
		return errors.New("--attempts must be at least 1")
	}
	return nil
}

func (o *options) openSource() (*mysqlconn.Server, error) {
	return o.openMySQL("mysql", o.MySQL)
}

func (o *options) openState() (*mysqlconn.Server, error) {
	if o.State == "" {
		return o.openSource()
	}
	return o.openMySQL("state", o.State)
}

func (o *options) openReplicas() ([]*mysqlconn.Server, error) {
	var replicas []*mysqlconn.Server
	for _, address := range o.Replica {
		replica, err := o.openMySQL("replica", address)
		if err != nil {
			return nil, err
		}
		replicas = append(replicas, replica)
	}
	return replicas, nil
}

func (o *options) openMySQL(flag, address string) (*mysqlconn.Server, error) {
	if address == "" {
		return nil, fmt.Errorf("give --%s mysql://user:password@host:port, or set INVALIDATOR_%s", flag, strings.ToUpper(flag))
	}
	server, err := mysqlconn.Open(address, o.log)
	if err != nil {
		return nil, fmt.Errorf("--%s: %w", flag, err)
	}
	return server, nil
}

func (o *options) openCaches() (*cache.Set, error) {
	if len(o.Redis) == 0 {
		return nil, errors.New("give --redis redis://host:port, or set INVALIDATOR_REDIS")
	}
	caches, err := cache.Open(o.Redis, o.log)
	if err != nil {
		return nil, fmt.Errorf("--redis: %w", err)
	}
	return caches, nil
}

// openKafka returns nil without --kafka. onGap may be nil.
func (o *options) openKafka(onGap func(context.Context) error) (*retry.Kafka, error) {
	if len(o.Kafka) == 0 {
		return nil, nil
	}
	config := retry.KafkaConfig{
		Brokers: o.Kafka, Name: o.Name, OnGap: onGap,
		SASLMechanism: o.KafkaSASL, User: o.KafkaUser, Password: o.KafkaPassword,
	}
	var err error
	if o.KafkaTLS || cmp.Or(o.KafkaCA, o.KafkaCert, o.KafkaKey) != "" {
		if config.TLS, err = (tlsfiles.Files{CA: o.KafkaCA, Cert: o.KafkaCert, Key: o.KafkaKey}).Config(); err != nil {
			return nil, fmt.Errorf("--kafka: %w", err)
		}
	}
	kafka, err := retry.NewKafka(config, o.log)
	if err != nil {
		return nil, fmt.Errorf("--kafka: %w", err)
	}
	return kafka, nil
}

func (o *options) retryPolicy() retry.Policy {
	return retry.Policy{Delay: o.Delay, Attempts: o.Attempts}
}

// nextURL finds a separator only where a URL follows, since a password may hold a comma.
var nextURL = regexp.MustCompile(`[,\s]+((?:[\w-]+=)?(?:rediss?|mysql|mariadb)://)`)

// splitURLs lets one environment variable stand for a repeated flag.
func splitURLs(values []string) []string {
	var urls []string
	for _, value := range values {
		urls = append(urls, strings.Split(nextURL.ReplaceAllString(value, "\n$1"), "\n")...)
	}
	return slices.DeleteFunc(urls, func(url string) bool { return strings.TrimSpace(url) == "" })
}
