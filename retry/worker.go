package retry

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
)

const (
	// sessionTimeout is the least that brokers allow by default. A killed
	// process's partitions stand still for this long.
	sessionTimeout = 6 * time.Second
	// leaveTimeout bounds the goodbye that spares the others that wait.
	leaveTimeout = time.Second
	errorPause   = 250 * time.Millisecond
)

// DeadLetters keeps the tasks that the topic gives up on.
type DeadLetters interface {
	// Add returns nil once the letters are stored durably.
	Add(ctx context.Context, letters []Task) error
}

// Run works the retry topic as a member of its group until ctx ends, and then
// returns nil. It waits out outages, and fails only if the first contact is
// refused, as for a wrong password.
func (k *Kafka) Run(ctx context.Context, r *Retrier, dead DeadLetters) error {
	ready := make(chan struct{})
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error { return k.monitor(ctx, ready) })
	g.Go(func() error {
		select {
		case <-ctx.Done():
			return nil
		case <-ready:
			return k.consume(ctx, r, dead)
		}
	})
	return g.Wait()
}

func (k *Kafka) consume(ctx context.Context, r *Retrier, dead DeadLetters) error {
	// The group's Close waits for a join in progress, so its connections are cut.
	links, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: k.retryTopic, Topics: []string{k.retryTopic}, Brokers: k.config.Brokers, StartOffset: kafka.FirstOffset,
		SessionTimeout: sessionTimeout, RebalanceTimeout: sessionTimeout, HeartbeatInterval: time.Second,
		Timeout: requestTimeout, JoinGroupBackoff: 2 * errorPause, WatchPartitionChanges: true,
		Dialer: &kafka.Dialer{
			ClientID: k.transport.ClientID, TLS: k.transport.TLS, SASLMechanism: k.transport.SASL,
			Timeout: requestTimeout, DialFunc: dialUntil(links),
		},
	})
	if err != nil {
		return fmt.Errorf("join the Kafka group: %w", err)
	}
	for warned := false; ctx.Err() == nil; {
		generation, err := group.Next(ctx)
		if err == nil {
			k.work(ctx, generation, r, dead)
			warned = false
		} else if ctx.Err() == nil && !warned && !isPassing(err) && !errors.Is(err, kafka.RebalanceInProgress) {
			k.log.Warn("cannot join the Kafka group yet; trying again", zap.Error(err))
			warned = true
		}
	}
	defer time.AfterFunc(leaveTimeout, cut).Stop()
	return group.Close()
}

// work runs this process's partitions until the group changes, ctx ends, or
// one of them must start over from its committed offset.
func (k *Kafka) work(ctx context.Context, generation *kafka.Generation, r *Retrier, dead DeadLetters) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var wg sync.WaitGroup
	for _, assigned := range generation.Assignments[k.retryTopic] {
		p := &partition{Kafka: k, id: assigned.ID, generation: generation, retrier: r, dead: dead, changed: make(chan struct{}, 1)}
		wg.Go(func() {
			defer stop()
			p.run(ctx, assigned.Offset)
		})
	}
	generation.Start(func(membership context.Context) {
		select {
		case <-membership.Done():
			stop()
		case <-ctx.Done():
		}
		wg.Wait()
	})
	<-ctx.Done()
	wg.Wait()
}

// dialUntil makes connections that are closed when links ends.
func dialUntil(links context.Context) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: requestTimeout}).DialContext(links, network, address)
		if err != nil {
			return nil, err
		}
		return link{conn, context.AfterFunc(links, func() { conn.Close() })}, nil
	}
}

type link struct {
	net.Conn
	release func() bool
}

func (l link) Close() error {
	l.release()
	return l.Conn.Close()
}
