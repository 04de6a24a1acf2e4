package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

// link is the way to Redis. It bounds every call by RedisTimeout and puts it
// under a breaker.
type link struct {
	client  redis.UniversalClient
	timeout time.Duration
	// prompt says that client returns by itself once timeout has passed.
	prompt   bool
	breakers *breakers
	onError  func(error)
}

func newLink(client redis.UniversalClient, opts Options) *link {
	l := &link{client: client, timeout: opts.RedisTimeout, breakers: newBreakers(client), onError: opts.OnError}
	switch client := client.(type) {
	case *redis.Client:
		// The copy shares the pool. A timeout of -1 forbids socket deadlines.
		if own := client.Options().ReadTimeout; own >= 0 {
			l.client, l.prompt = client.WithTimeout(min(l.timeout, positiveOr(own, l.timeout))), true
		}
	case *redis.ClusterClient:
		l.prompt = client.Options().ContextTimeoutEnabled
	}
	return l
}

// call runs op under the breaker of key and the timeout. The op keeps that whole
// timeout, and may outlive the call: callers that give up early must neither open
// the breaker on a sound Redis nor keep it closed on a hung one.
func call[T any](ctx context.Context, l *link, key string, op func(context.Context) (T, error)) (result T, err error) {
	record, err := l.breakers.of(key).Allow()
	if err != nil {
		return result, err
	}
	finish := func(err error) {
		record(err)
		if err != nil {
			l.onError(fmt.Errorf("cacheaside: redis: %w", err))
		}
	}

	// Staying on the caller's goroutine is what keeps a hit near a bare GET.
	if deadline, ok := ctx.Deadline(); l.prompt && (!ok || time.Until(deadline) > l.timeout) {
		limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), l.timeout)
		defer cancel()
		result, err = op(limited)
		finish(err)
		return result, err
	}
	return callAside(ctx, l.timeout, op, finish)
}

// callAside runs op on another goroutine, which the caller can walk away from.
func callAside[T any](ctx context.Context, timeout time.Duration, op func(context.Context) (T, error), finish func(error)) (T, error) {
	type reply struct {
		result T
		err    error
	}
	replies := make(chan reply, 1)
	limited, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	stop := context.AfterFunc(limited, func() {
		finish(limited.Err())
		replies <- reply{err: limited.Err()}
	})
	go func() {
		defer cancel()
		result, err := op(limited)
		if stop() {
			finish(err)
			replies <- reply{result, err}
		}
	}()
	select {
	case r := <-replies:
		return r.result, r.err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// command queues the command for the key at index i.
type command func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd

// each sends a command for every key, in one pipeline a server, all at once, and
// returns a reply for every one.
func (l *link) each(ctx context.Context, keys []string, queue command) []*redis.Cmd {
	byServer := map[*breaker][]int{}
	for i, key := range keys {
		server := l.breakers.of(key)
		byServer[server] = append(byServer[server], i)
	}
	replies := make([]*redis.Cmd, len(keys))
	send := func(indexes []int) {
		sent, err := call(ctx, l, keys[indexes[0]], func(ctx context.Context) ([]*redis.Cmd, error) {
			return l.pipeline(ctx, indexes, queue)
		})
		for n, i := range indexes {
			if sent != nil {
				replies[i] = sent[n]
			} else {
				replies[i] = redis.NewCmdResult(nil, err)
			}
		}
	}
	var sending sync.WaitGroup
	for _, indexes := range byServer {
		if len(byServer) == 1 {
			send(indexes)
		} else {
			sending.Go(func() { send(indexes) })
		}
	}
	sending.Wait()
	return replies
}

func (l *link) pipeline(ctx context.Context, indexes []int, queue command) ([]*redis.Cmd, error) {
	pipe := l.client.Pipeline()
	replies := make([]*redis.Cmd, len(indexes))
	for n, i := range indexes {
		replies[n] = queue(ctx, pipe, i)
	}
	if _, err := pipe.Exec(ctx); !errors.Is(err, redis.Nil) {
		return replies, err
	}
	return replies, nil
}

func (l *link) get(ctx context.Context, key string) outcome {
	stored, err := call(ctx, l, key, func(ctx context.Context) ([]byte, error) {
		stored, err := l.client.Get(ctx, key).Bytes()
		if errors.Is(err, redis.Nil) {
			return nil, nil
		}
		return stored, err
	})
	if err != nil {
		return outcome{state: unavailable, err: err}
	}
	return observe(stored)
}

// getMany pipelines GETs, since MGET cannot span a cluster's slots.
func (l *link) getMany(ctx context.Context, keys []string) []outcome {
	return observeAll(l.each(ctx, keys, func(ctx context.Context, pipe redis.Pipeliner, i int) *redis.Cmd {
		return pipe.Do(ctx, "get", keys[i])
	}))
}

func observeAll(replies []*redis.Cmd) []outcome {
	seen := make([]outcome, len(replies))
	for i, reply := range replies {
		if stored, err := reply.Text(); err == nil || errors.Is(err, redis.Nil) {
			seen[i] = observe([]byte(stored))
		} else {
			seen[i] = outcome{state: unavailable, err: err}
		}
	}
	return seen
}
