package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"invalidator/internal/servers"
)

// inCuttableLab is inLab with a proxy between the daemon and Redis.
func (b *bench) inCuttableLab(ctx context.Context, work func(*lab, *servers.Proxy) error) error {
	return b.inLab(ctx, func(l *lab) error {
		link, err := servers.NewProxy(l.redis.Addr)
		if err != nil {
			return err
		}
		defer link.Close()
		l.redisURL = "redis://" + link.Addr
		return work(l, link)
	})
}

// replay times the second reading of a backlog that was first read with Redis cut off.
func replay(ctx context.Context, b *bench) ([]line, error) {
	rate := catchUpLine("replay after an outage of Redis")
	return []line{rate}, b.inCuttableLab(ctx, func(l *lab, link *servers.Proxy) error {
		timed := l.reading(ctx, theDaemon, rate)
		outage := reading{lab: *l, consumer: theDaemon, before: link.Cut, watch: func(p process, rows int) error {
			err := l.awaitRead(ctx, p, "owe a replay", func(m metrics) bool {
				return m["replays_pending"] > 0 && m["second_deletes_pending"] == 0
			})
			if err != nil {
				return err
			}
			link.Restore()
			return timed.watch(p, rows)
		}}
		return l.readBacklog(ctx, bulkRows, b.scaled(300_000, bulkSize), b.Rounds, outage, l.reading(ctx, thePlain, rate))
	})
}

// withKafka runs work with a copy of the lab whose daemon has a real broker.
func (l lab) withKafka(work func(*lab) error) error {
	broker, err := servers.StartKafka(l.dir, servers.KafkaOptions{})
	if err != nil {
		return err
	}
	defer broker.Kill()
	if !broker.Real {
		return errors.New("this measure needs Apache Kafka; install Java and Maven")
	}
	l.daemonArgs = []string{"--kafka", broker.Addr}
	return work(&l)
}

// kafka measures what a broker costs while all is well, and then how fast keys
// go into the retry topic and out again.
func kafka(ctx context.Context, b *bench) ([]line, error) {
	healthy := catchUpLine("healthy, with Kafka")
	in, out := newLine("into the retry topic", "1,000 keys/s"), newLine("out of the retry topic, from Redis's return", "1,000 keys/s")
	return []line{healthy, in, out}, b.inCuttableLab(ctx, func(plain *lab, link *servers.Proxy) error {
		direct := *plain
		direct.redisURL = plain.redis.URL()
		return plain.withKafka(func(l *lab) error {
			outage := reading{lab: *l, consumer: theDaemon, before: link.Cut, watch: func(p process, rows int) error {
				return l.timeRetries(ctx, p, link, 2*rows, in, out)
			}}
			l.redisURL = direct.redisURL
			readings := slices.Repeat([]reading{l.reading(ctx, theDaemon, healthy), direct.reading(ctx, thePlain, healthy)}, b.Rounds)
			return l.readBacklog(ctx, bulkRows, b.scaled(300_000, bulkSize), 1, append(readings, outage)...)
		})
	})
}

// timeRetries errs on the slow side: going in lasts until the daemon holds no
// key, and coming out includes its noticing that Redis is back.
func (l *lab) timeRetries(ctx context.Context, p process, link *servers.Proxy, keys int, in, out line) error {
	if err := p.awaitReady(ctx); err != nil {
		return err
	}
	start, bypassed := time.Now(), false
	err := l.awaitRead(ctx, p, "queue every key", func(m metrics) bool {
		bypassed = m["replays_pending"] > 0
		return bypassed || m["pending"] == m["retries_pending"]
	})
	if err != nil {
		return err
	}
	if bypassed {
		return errors.New("kept a position to replay, so not every key went through Kafka")
	}
	in.addRate(theDaemon, keys, time.Since(start))

	if err := l.awaitRead(ctx, p, "join its consumer group", func(m metrics) bool { return m["retries_total"] > 0 }); err != nil {
		return err
	}
	link.Restore()
	start = time.Now()
	err = l.awaitAllGone(ctx, p)
	out.addRate(theDaemon, keys, time.Since(start))
	return err
}
