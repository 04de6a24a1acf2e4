package retry_test

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/segmentio/kafka-go"
	"go.uber.org/zap"

	"invalidator/retry"
	"invalidator/retry/retrytest"
)

// This test is not parallel, since it takes the shared broker down.
func TestBrokerRestart(t *testing.T) {
	q, c := newQueue(t), retrytest.NewCache(t)
	k, _ := q.worker(c.Retrier(8))
	c.Link.Cut()
	q.enqueue(k, c.Stale("before"))

	started.Kill()
	if err := k.Enqueue(t.Context(), []retry.Task{retrytest.Task("during")}); err == nil {
		t.Error("Enqueue succeeded with no broker")
	}
	if k.Backlog().Tasks == 0 {
		t.Error("the outage emptied the backlog")
	}
	late, stop := q.worker(c.Retrier(8))
	awaitEmpty(t, late)
	stop()

	c.Link.Restore()
	check(t, started.Start())
	q.enqueue(k, c.Stale("after"))
	c.AwaitGone("before", "after")
	awaitEmpty(t, k)
}

func TestOddKeysAndLargeWorkAreDeleted(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	keys := append(retrytest.OddKeys(), retrytest.Keys("k", 12_000)...)
	c.Stale("other")
	k, _ := q.worker(c.Retrier(8))
	q.enqueue(k, c.Stale(keys...))
	awaitEmpty(t, k)
	if left := c.Holds(keys...); left != 0 || c.Holds("other") != 1 {
		t.Errorf("%d keys are left at an empty backlog, or another is gone", left)
	}
}

func TestWaitingTaskHoldsNoneBackAndRunsWhenTheCacheReturns(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	q.create(1)
	k, _ := q.worker(c.Retrier(8))
	waiting := retrytest.Waiting(c.Stale("waiting"))
	q.enqueue(k, waiting)
	q.enqueue(k, c.Stale("due"))
	c.AwaitGone("due")
	observer, _ := q.worker(c.Retrier(8))
	for _, process := range []*retry.Kafka{k, observer} {
		await(t, "a backlog of the waiting task", func() bool {
			b := process.Backlog()
			return b.Tasks > 0 && b.Oldest.Equal(waiting.ChangedAt)
		})
	}

	c.Link.Cut()
	q.enqueue(k, c.Stale("fails"))
	await(t, "the cache to be down", func() bool { return c.Set.Get("main").Health().Down })
	c.Link.Restore()
	c.AwaitGone("waiting", "fails")
	awaitEmpty(t, observer)
}

func TestOnlyWhatFailsBecomesALetter(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	r := c.Retrier(2)
	k, _ := q.worker(r)
	var tasks []retry.Task
	for _, key := range retrytest.Keys("x", 100) {
		tasks = append(tasks, c.Stale(key, "good"))
	}
	q.enqueue(k, tasks...)
	awaitEmpty(t, k)

	letters := q.buried()
	if len(letters) == 0 || c.Holds("good") != 0 {
		t.Fatalf("got %d letters, and the good key %d times", len(letters), c.Holds("good"))
	}
	letter := letters[0]
	if !slices.Equal(slices.Collect(letter.Work.Keys.All()), retrytest.Keys("x", 100)) || letter.Attempts != 2 ||
		letter.Origin != tasks[0].Origin || !letter.ChangedAt.Equal(tasks[0].ChangedAt) || !strings.Contains(letter.LastError, "NOPERM") {
		t.Errorf("got the letter %+v", letter)
	}
	if n := testutil.CollectAndCount(r, "invalidator_retries_total", "invalidator_dead_letters_total"); n != 2 {
		t.Errorf("got %d series, want one of each counter", n)
	}

	await(t, "the copy", func() bool { return k.PublishLetters(t.Context(), letters[:1]) == nil })
	await(t, "the letter on its topic", func() bool {
		for partition := range 4 {
			for _, value := range q.read("invalidator."+q.config.Name+".deadletter", partition) {
				return retry.Decode(value).ID == letter.ID
			}
		}
		return false
	})
}

func TestWhatCannotBeTriedIsKeptUntilItIsBuried(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	q.refusal = errors.New("the table is down")
	q.create(1)
	elsewhere := retrytest.Task("k")
	elsewhere.Work.Cache = "retired"
	q.write(0, []byte("\xff not JSON"))
	q.write(0, nil)
	q.writeTask(0, elsewhere)
	q.writeTask(0, c.Stale("good"))
	k, _ := q.worker(c.Retrier(8))
	c.AwaitGone("good")
	await(t, "a refused letter", func() bool {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.offered > 0 {
			q.refusal = nil
		}
		return q.offered > 0
	})
	awaitEmpty(t, k)

	var got []string
	for _, letter := range q.buried() {
		got = append(got, letter.Work.Cache+string(letter.Unreadable))
	}
	if slices.Sort(got); !slices.Equal(slices.Compact(got), []string{"", "retired", "\xff not JSON"}) {
		t.Errorf("got the letters %q", got)
	}
}

func TestKeyTooLargeForTheTopicIsNoOutage(t *testing.T) {
	t.Parallel()
	q := newQueue(t)
	q.create(1)
	k := q.process()
	q.enqueue(k, retrytest.Task("small"))
	// A busy broker can cause an outage too, but not every time.
	await(t, "a small task to be taken right after a large one was refused", func() bool {
		return errors.Is(k.Enqueue(t.Context(), []retry.Task{retrytest.Task(retrytest.OddKeys()...)}), kafka.MessageSizeTooLarge) &&
			k.Enqueue(t.Context(), []retry.Task{retrytest.Task("small")}) == nil
	})
}

func TestWorkersSharePartitions(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	q.create(2)
	first, second := c.Retrier(8), c.Retrier(8)
	_, stopFirst := q.worker(first)
	k, _ := q.worker(second)
	oneInEach := func() {
		q.writeTask(0, c.Stale("a"))
		q.writeTask(1, c.Stale("b"))
		c.AwaitGone("a", "b")
	}
	await(t, "both workers to have worked", func() bool {
		oneInEach()
		return testutil.CollectAndCount(first) > 0 && testutil.CollectAndCount(second) > 0
	})
	stopFirst()
	oneInEach()
	awaitEmpty(t, k)
}

func TestKilledWorkerIsReplaced(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	q.create(1)
	var killed atomic.Bool
	group, err := kafka.NewConsumerGroup(kafka.ConsumerGroupConfig{
		ID: q.topic, Topics: []string{q.topic}, Brokers: q.config.Brokers, SessionTimeout: 6 * time.Second, JoinGroupBackoff: time.Second,
		Dialer: &kafka.Dialer{TLS: q.config.TLS, SASLMechanism: q.client.Transport.(*kafka.Transport).SASL,
			DialFunc: func(ctx context.Context, network, address string) (net.Conn, error) {
				if killed.Load() {
					return nil, net.ErrClosed
				}
				return new(net.Dialer).DialContext(ctx, network, address)
			}},
	})
	check(t, err)
	await(t, "the first member to join", func() bool {
		_, err := group.Next(t.Context())
		return err == nil
	})
	killed.Store(true) // so it cannot say that it leaves
	check(t, group.Close())

	task := retrytest.Waiting(c.Stale("owed"))
	q.writeTask(0, task)
	began := time.Now()
	k, _ := q.worker(c.Retrier(8))
	awaitEmpty(t, k)
	t.Logf("done %v after the restart", time.Since(began))
	if c.Holds("owed") != 0 {
		t.Error("the backlog was empty too soon")
	}
}

func TestLostOffsetIsAGap(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	var gaps atomic.Int32
	q.config.OnGap = func(context.Context) error { gaps.Add(1); return nil }
	q.create(1)
	q.writeTask(0, c.Stale("kept"))
	await(t, "an offset that the partition does not hold", func() bool {
		reply, err := q.client.OffsetCommit(t.Context(), &kafka.OffsetCommitRequest{
			GroupID: q.topic, GenerationID: -1, Topics: map[string][]kafka.OffsetCommit{q.topic: {{Offset: 7}}},
		})
		return err == nil && reply.Topics[q.topic][0].Error == nil
	})
	k, _ := q.worker(c.Retrier(8))
	awaitEmpty(t, k)
	if gaps.Load() == 0 || c.Holds("kept") != 0 {
		t.Errorf("got %d gaps, with %d keys left", gaps.Load(), c.Holds("kept"))
	}
}

func TestDeletedTopicIsAGapAndIsMadeAgain(t *testing.T) {
	t.Parallel()
	q, c := newQueue(t), retrytest.NewCache(t)
	var gaps atomic.Int32
	q.config.OnGap = func(context.Context) error { gaps.Add(1); return nil }
	k, _ := q.worker(c.Retrier(8))
	q.enqueue(k, retrytest.Waiting(retrytest.Task("lost")))
	q.enqueue(k, c.Stale("before"))
	c.AwaitGone("before")
	await(t, "a count of the topic", func() bool { return k.Backlog().Tasks == 1 })

	_, err := q.client.DeleteTopics(t.Context(), &kafka.DeleteTopicsRequest{Topics: []string{q.topic}})
	check(t, err)
	await(t, "the gap", func() bool { return gaps.Load() > 0 })
	q.enqueue(k, c.Stale("after"))
	c.AwaitGone("after")
	awaitEmpty(t, k)
}

func TestSASLOverTLS(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"plain", "scram-sha-256", "SCRAM-SHA-512"} {
		t.Run(mechanism, func(t *testing.T) {
			t.Parallel()
			q, c := newQueue(t), retrytest.NewCache(t)
			q.secure(mechanism)
			k, _ := q.worker(c.Retrier(8))
			q.enqueue(k, c.Stale("k"))
			c.AwaitGone("k")
		})
	}
}

func TestRefusalEndsRun(t *testing.T) {
	t.Parallel()
	for fix, spoil := range map[string]func(*retry.KafkaConfig){
		"--kafka-password": func(c *retry.KafkaConfig) { c.Password = "hunter2" },
		"--kafka-ca":       func(c *retry.KafkaConfig) { c.TLS.RootCAs = x509.NewCertPool() },
	} {
		q := newQueue(t)
		if !started.Real {
			t.Skip("the stand-in hangs up on a wrong password")
		}
		q.secure("scram-sha-256")
		spoil(&q.config)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		err := q.process().Run(ctx, nil, q)
		cancel()
		if err == nil || !strings.Contains(err.Error(), fix) || strings.Contains(err.Error(), q.config.Password) {
			t.Errorf("got %v, want an error that names %s", err, fix)
		}
	}
}

func TestBadConfiguration(t *testing.T) {
	brokers := []string{"127.0.0.1:9092"}
	for want, config := range map[string]retry.KafkaConfig{
		"at least one":  {},
		"broker 1":      {Brokers: []string{"kafka://ann:hunter2@127.0.0.1:9092"}},
		"broker 2":      {Brokers: append(brokers, "localhost")},
		"a mechanism":   {Brokers: brokers, User: "ann", Password: "hunter2"},
		"unknown SASL":  {Brokers: brokers, SASLMechanism: "gssapi", User: "ann"},
		"SCRAM forbids": {Brokers: brokers, SASLMechanism: "scram-sha-256", User: "ann", Password: "hunter2\x07"},
	} {
		_, err := retry.NewKafka(config, zap.NewNop())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
