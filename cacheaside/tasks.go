package cacheaside

import (
	"context"
	"sync"
	"time"
)

// tasks owns a Cache's background goroutines, so that Close can end them.
type tasks struct {
	life    context.Context
	end     context.CancelFunc
	mu      sync.RWMutex // orders start before close's wait
	running sync.WaitGroup
}

func newTasks() *tasks {
	t := &tasks{}
	t.life, t.end = context.WithCancel(context.Background())
	return t
}

// start runs task with the caller's values and a context that only close
// cancels. After close it does nothing.
func (t *tasks) start(caller context.Context, task func(context.Context)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.closed() {
		return
	}
	t.running.Go(func() {
		ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
		defer cancel()
		defer context.AfterFunc(t.life, cancel)()
		task(ctx)
	})
}

// spawn runs part of a task that is already running, even during close.
func (t *tasks) spawn(part func()) {
	t.running.Go(part)
}

func (t *tasks) closed() bool {
	return t.life.Err() != nil
}

func (t *tasks) close() {
	t.mu.Lock()
	t.end()
	t.mu.Unlock()
	t.running.Wait()
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
