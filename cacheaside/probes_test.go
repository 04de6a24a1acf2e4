package cacheaside_test

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"invalidator/cacheaside"
)

func returning(value string) cacheaside.Loader {
	return func(context.Context) ([]byte, error) { return []byte(value), nil }
}

func failing(err error) cacheaside.Loader {
	return func(context.Context) ([]byte, error) { return nil, err }
}

func counting(calls *atomic.Int64, load cacheaside.Loader) cacheaside.Loader {
	return func(ctx context.Context) ([]byte, error) {
		calls.Add(1)
		return load(ctx)
	}
}

// echo loads each key as its own value.
func echo(_ context.Context, keys []string) (map[string][]byte, error) {
	values := map[string][]byte{}
	for _, key := range keys {
		values[key] = []byte(key)
	}
	return values, nil
}

// stall is a load that has read its row and returns it only when released.
type stall struct {
	calls    atomic.Int64
	released chan struct{}
	then     cacheaside.Loader
}

func stalling(then cacheaside.Loader) *stall {
	return &stall{released: make(chan struct{}), then: then}
}

func (st *stall) load(ctx context.Context) ([]byte, error) {
	st.calls.Add(1)
	select {
	case <-st.released:
		return st.then(ctx)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (st *stall) begun() bool { return st.calls.Load() > 0 }
func (st *stall) release()    { close(st.released) }

// background runs do and returns a wait for it, which the test's end does too.
func (s site) background(do func()) (wait func()) {
	var running sync.WaitGroup
	running.Go(do)
	s.Cleanup(running.Wait)
	return running.Wait
}

// traffic counts a client's finished reads of keys, and the calls that carry them.
type traffic struct {
	gets, trips atomic.Int64
	// afterScripts, if set, holds back the replies to a pipeline of scripts.
	afterScripts func()
}

func (s site) watchedClient(seen *traffic) redis.UniversalClient {
	client := s.client(nil)
	client.AddHook(seen)
	return client
}

func (tr *traffic) count(cmds ...redis.Cmder) {
	switch cmds[0].Name() {
	case "get":
		tr.gets.Add(int64(len(cmds)))
		tr.trips.Add(1)
	case "eval", "evalsha":
		tr.trips.Add(1)
		if tr.afterScripts != nil {
			tr.afterScripts()
		}
	}
}

func (tr *traffic) DialHook(next redis.DialHook) redis.DialHook { return next }

func (tr *traffic) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer tr.count(cmd)
		return next(ctx, cmd)
	}
}

func (tr *traffic) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer tr.count(cmds...)
		return next(ctx, cmds)
	}
}
